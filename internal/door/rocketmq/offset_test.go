package rocketmq

import (
	"math"
	"strconv"
	"testing"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/store/disk/simdisk"
)

func TestOffsetsBelongToOneGroupAndQueue(t *testing.T) {
	h := start(t)
	h.topic("T", 2)
	c := h.dial()
	for _, offset := range []string{"5", "5", "2"} {
		c.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": offset})
		expectEqual(t, "offset", h.dial().offset(remoting.QueryConsumerOffset, nil), offset)
	}
	for _, other := range []fields{{"consumerGroup": "H"}, {"queueId": 1}} {
		other["setZeroIfNotFound"] = false
		c.Call(remoting.QueryConsumerOffset, queueFields(other), "").Expect(t, remoting.QueryNotFound)
	}
	expectRefused(t, c.Call(remoting.UpdateConsumerOffset, queueFields(fields{"commitOffset": -1}), ""), remoting.InvalidParameter, "negative")
}

func TestLastOfPipelinedOffsetsWins(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	c.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 5})
	c.Flag = remoting.OneWayRequest(0, 0).Flag
	forward := c.Request(remoting.UpdateConsumerOffset, queueFields(fields{"commitOffset": 9}), "")
	back := c.Request(remoting.UpdateConsumerOffset, queueFields(fields{"commitOffset": 5}), "")
	c.Flag = 0
	c.Write(append(forward, back...))
	expectEqual(t, "offset", c.offset(remoting.QueryConsumerOffset, nil), "5")
}

func TestAbsentRetryTopicStoresNothing(t *testing.T) {
	h := start(t)
	c := h.dial()
	retry := fields{"topic": "%RETRY%G", "commitOffset": 0, "timestamp": 1}
	c.heartbeat("a", subscriptionData{}, "G").Expect(t, remoting.Success)
	c.offset(remoting.UpdateConsumerOffset, retry)
	for _, code := range []remoting.Code{remoting.QueryConsumerOffset, remoting.GetMinOffset, remoting.GetMaxOffset, remoting.SearchOffsetByTimestamp} {
		expectEqual(t, "offset", c.offset(code, retry), "0")
	}
	expectEqual(t, "topics", len(h.broker.Topics()), 0)
}

func TestOffsetsByPositionAndTime(t *testing.T) {
	c := start(t).dial()
	c.sendTagged("a", "b")
	m := messagesOf(c.pull(nil))
	first, last := m[0].StoreTimestamp, m[1].StoreTimestamp
	expectEqual(t, "a new group", c.offset(remoting.QueryConsumerOffset, nil), "0")
	expectEqual(t, "min", c.offset(remoting.GetMinOffset, nil), "0")
	expectEqual(t, "max", c.offset(remoting.GetMaxOffset, nil), "2")
	for at, want := range map[int64]string{math.MinInt64: "0", first: "0", last + 1: "2", math.MaxInt64: "2"} {
		expectEqual(t, "by time", c.offset(remoting.SearchOffsetByTimestamp, fields{"timestamp": at}), want)
	}
	expectEqual(t, "upper", c.offset(remoting.SearchOffsetByTimestamp, fields{"timestamp": last, "boundaryType": "UPPER"}), "1")
	for queue, want := range []string{strconv.FormatInt(first, 10), "-1"} {
		expectEqual(t, "earliest", c.Call(remoting.GetEarliestMsgStoreTime, queueFields(fields{"queueId": queue}), "").Fields["timestamp"], want)
	}
}

func TestOffsetsWrittenJustBeforeHangingUpAreStored(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	leaver, heir := h.dial(), h.dial()
	leaver.join("leaver")
	heir.join("heir")
	// Each query is answered before the next is read, and an answer resets the
	// connection while later requests are still unread.
	var wire []byte
	const last = 100
	for offset := range last + 1 {
		wire = append(wire, leaver.Request(remoting.QueryConsumerOffset, queueFields(nil), "")...)
		wire = append(wire, leaver.Request(remoting.UpdateConsumerOffset, queueFields(fields{"commitOffset": offset}), "")...)
	}
	leaver.members()
	leaver.Write(wire)
	_ = leaver.Conn.Close()
	heir.AwaitRequest()
	expectEqual(t, "offset", heir.offset(remoting.QueryConsumerOffset, nil), strconv.Itoa(last))
}

func TestUnchangedOffsetIsNotJournaled(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	before := h.broker.Stats().Syncs
	for range 3 {
		c.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 0})
		c.pull(fields{"commitOffset": 0, "sysFlag": pullHasSubscription | pullCommits}).Expect(t, remoting.PullNotFound)
	}
	h.broker.Sync()
	expectEqual(t, "syncs", h.broker.Stats().Syncs-before, 1)
}

func TestNewGroupChoosesItsOwnStartInAnOldQueue(t *testing.T) {
	h := start(t)
	h.storeOld(h.topic("T", 1), 0, "a")
	h.dial().Call(remoting.QueryConsumerOffset, queueFields(nil), "").Expect(t, remoting.QueryNotFound)
}

func TestAnsweredSendsAndOffsetsSurvivePowerLoss(t *testing.T) {
	disk := simdisk.New()
	c := startWith(t, model.Options{Broker: brokertest.Open(t, disk)}, Options{}).dial()
	c.sendTagged("a", "b")
	handle := messagesOf(c.pull(nil))[1].CommitLogOffset
	c.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 1})

	c = startWith(t, model.Options{Broker: brokertest.Open(t, disk.PowerLoss(1))}, Options{}).dial()
	expectEqual(t, "offset", c.offset(remoting.QueryConsumerOffset, nil), "1")
	pulled := c.pull(nil)
	expectPulled(t, pulled, remoting.Success, "2", "a", "b")
	expectEqual(t, "handle", messagesOf(pulled)[1].CommitLogOffset, handle)
}
