package rocketmq

import (
	"crypto/rand"
	"log/slog"
	"strconv"
	"strings"
	"testing"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

func TestPullPositions(t *testing.T) {
	c := start(t).dial()
	c.sendTagged("a", "订单", "c")
	expectPulled(t, c.pull(nil), remoting.Success, "3", "a", "订单", "c")
	expectPulled(t, c.pull(fields{"maxMsgNums": 2}), remoting.Success, "2", "a", "订单")
	expectPulled(t, c.pull(fields{"maxMsgBytes": 1}), remoting.Success, "1", "a")
	expectPulled(t, c.pull(fields{"subscription": " 订单 ||a"}), remoting.Success, "3", "a", "订单")
	expectPulled(t, c.pull(fields{"subscription": "z"}), remoting.PullRetryImmediately, "3")
	expectPulled(t, c.pull(fields{"queueOffset": 3}), remoting.PullNotFound, "3")
	expectPulled(t, c.pull(fields{"queueOffset": 4}), remoting.PullOffsetMoved, "3")
	expectPulled(t, c.pull(fields{"queueOffset": -1}), remoting.PullOffsetMoved, "0")
	expectPulled(t, c.pull(fields{"queueId": 1}), remoting.PullNotFound, "0")
	expectPulled(t, c.Call(remoting.LitePullMessage, pullFields(fields{"queueOffset": 2}), ""), remoting.Success, "3", "c")
}

func TestPullReturnsAtMost32(t *testing.T) {
	h := start(t)
	h.store(h.topic("T", 1), make([]message.Message, 50)...)
	expectPulled(t, h.dial().pull(fields{"maxMsgNums": 50}), remoting.Success, "32", make([]string, 32)...)
}

func TestRefusedPulls(t *testing.T) {
	h := start(t)
	h.topic("T", 4)
	c := h.dial()
	expectRefused(t, c.pull(fields{"topic": "absent"}), remoting.TopicNotExist, `"absent"`)
	expectRefused(t, c.pull(fields{"queueId": 4}), remoting.InvalidParameter, "no queue 4")
	expectRefused(t, c.pull(fields{"queueId": -1}), remoting.InvalidParameter, "no queue -1")
	expectRefused(t, c.pull(fields{"maxMsgNums": 0}), remoting.InvalidParameter, "maxMsgNums")
	expectRefused(t, c.pull(fields{"consumerGroup": "a b"}), remoting.InvalidParameter, "group")
	expectRefused(t, c.pull(fields{"expressionType": "SQL92", "subscription": "a >"}), remoting.SubscriptionParseFailed, "SQL92")
	expectRefused(t, c.pull(fields{"sysFlag": pullHasClassFilter}), remoting.SubscriptionParseFailed, "class")
	expectRefused(t, c.pull(fields{"subscription": strings.Repeat("a", 32769)}), remoting.SubscriptionParseFailed, "32768")
}

func TestParkedPullWakesForAMatch(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	c.park(fields{"subscription": "b"})
	h.dial().sendTagged("a", "a", "b")
	expectPulled(t, c.Receive(), remoting.Success, "3", "b")
}

func TestParkedPullTimesOut(t *testing.T) {
	h := start(t)
	answer := h.dial().Call(remoting.PullMessage, waitingPullFields(fields{"topic": "%RETRY%G", "suspendTimeoutMillis": 20}), "")
	expectPulled(t, answer, remoting.PullNotFound, "0")
	expectEqual(t, "topics", len(h.broker.Topics()), 0)
}

func TestPullCommitsOnArrivalOnly(t *testing.T) {
	h := start(t)
	c := h.dial()
	c.sendTagged("a", "b")
	c.park(fields{"queueOffset": 2, "commitOffset": 1, "sysFlag": pullHasSubscription | pullMayWait | pullCommits})
	expectEqual(t, "on arrival", c.offset(remoting.QueryConsumerOffset, nil), "1")
	c.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 2})
	h.dial().sendTagged("c")
	expectPulled(t, c.Receive(), remoting.Success, "3", "c")
	expectEqual(t, "on waking", c.offset(remoting.QueryConsumerOffset, nil), "2")
}

func TestOffsetsThatComeWithPullsAreStoredBeforeAMemberLeaves(t *testing.T) {
	h := start(t)
	c := h.dial()
	c.sendTagged("a", "b")
	for i := range 2*maxLazyCommits + 2 {
		c.pull(fields{"commitOffset": i % 2, "sysFlag": pullHasSubscription | pullCommits})
	}
	c.Call(remoting.UnregisterClient, queueFields(fields{"clientID": "leaver"}), "")
	expectEqual(t, "for the next owner", h.dial().offset(remoting.QueryConsumerOffset, nil), "1")
}

func TestEachMemberPullsWithItsOwnFilter(t *testing.T) {
	h := start(t)
	a, b := h.dial(), h.dial()
	a.sendTagged("a", "b")
	asPushConsumer := fields{"sysFlag": 0, "subVersion": 1}
	expectRefused(t, a.pull(asPushConsumer), remoting.SubscriptionNotExist, "heartbeat")
	expectEqual(t, "prompts to rebalance", len(a.TakeRequests()), 1)

	a.heartbeat("a", subscriptionData{Expression: "a", Version: 1}, "G").Expect(t, remoting.Success)
	b.heartbeat("b", subscriptionData{Expression: "b", Version: 2}, "G").Expect(t, remoting.Success)
	expectPulled(t, a.pull(asPushConsumer), remoting.Success, "2", "a")
	expectPulled(t, b.pull(asPushConsumer), remoting.Success, "2", "b")
	a.pull(fields{"sysFlag": 0, "subVersion": 2}).Expect(t, remoting.SubscriptionNotLatest)
	h.dial().heartbeat("twin", subscriptionData{Expression: "a", Version: 2}, "G").Expect(t, remoting.Success)
	expectPulled(t, a.pull(fields{"sysFlag": 0, "subVersion": 2}), remoting.Success, "2", "a")

	expectRefused(t, a.heartbeat("a", subscriptionData{ExpressionType: "SQL92", Expression: "a >", Version: 3}, "G"), remoting.SubscriptionParseFailed, "SQL92")
	expectRefused(t, a.pull(fields{"sysFlag": 0, "expressionType": "TAG"}), remoting.SubscriptionParseFailed, "SQL92")
}

func TestScanIsBounded(t *testing.T) {
	h := start(t)
	h.store(h.topic("T", 1), make([]message.Message, maxScannedMessages+1)...)
	expectPulled(t, h.dial().pull(fields{"subscription": "z"}), remoting.PullRetryImmediately, strconv.Itoa(maxScannedMessages))
}

func TestParkedPullsAreBoundedAndReleased(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	c.Write([]byte(strings.Repeat(string(c.Request(remoting.PullMessage, waitingPullFields(nil), "")), maxPullsPerConn)))
	expectRefused(t, c.pull(nil), remoting.SystemError, "too many pulls")
	expectPulled(t, h.dial().pull(nil), remoting.PullNotFound, "0")
	h.shutDown()
	expectEqual(t, "open pulls", h.server.openPulls.Load(), 0)
}

func TestManyLargeAnswersArePaced(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	const bodyBytes = 1 << 20
	const pulls = 2 * maxPendingBytes / bodyBytes
	for range pulls {
		c.park(nil)
	}
	h.dial().send(nil, strings.Repeat("x", bodyBytes))
	for range pulls {
		c.Receive().Expect(t, remoting.Success)
	}
}

func TestMessagesFromOtherDoors(t *testing.T) {
	h := start(t)
	crowded := message.AppendPair(nil, "huge", strings.Repeat("h", remoting.MaxPropertiesBytes))
	for i := range 40 {
		crowded = message.AppendPair(crowded, "p"+strconv.Itoa(i), strings.Repeat("v", 1000))
	}
	h.store(h.topic("T", 1),
		message.Message{Dialect: message.NATS, Header: []byte("NATS/1.0\r\nTAGS: t\r\nOdd: a\x02b\r\n\r\n"), Body: []byte("nats")},
		message.Message{Dialect: message.Pairs, Header: message.AppendPair(crowded, "TAGS", strings.Repeat("t", 1000)), Body: []byte("crowded")},
		message.Message{Dialect: message.Pairs, Header: message.AppendPair(nil, "UNIQ_KEY", "mine")},
	)
	c := h.dial()
	pulled := c.pull(nil)
	expectPulled(t, pulled, remoting.Success, "3", "nats", "crowded", "")
	expectPulled(t, c.pull(fields{"subscription": "t"}), remoting.Success, "3", "nats")

	m := messagesOf(pulled)
	expectEqual(t, "escaped header", m[0].GetProperty("Odd"), "a%02b")
	expectEqual(t, "born", m[0].BornTimestamp, m[0].StoreTimestamp)
	expectEqual(t, "id on a second read", messagesOf(h.dial().pull(nil))[0].GetProperty("UNIQ_KEY"), m[0].MsgId)
	expectEqual(t, "ids differ", m[0].MsgId != m[1].MsgId, true)
	expectEqual(t, "tag kept", len(m[1].GetTags()), 1000)
	expectEqual(t, "omitted", m[1].GetProperty("TRIBUS_OMITTED_PROPERTIES"), "10")
	expectEqual(t, "publisher's id", m[2].MsgId, "mine")
}

// A Dapr publish of 4 MiB can grow this large, as its envelope escapes it.
func TestBodyTooLargeForAFrameIsCompressed(t *testing.T) {
	h := start(t)
	body := strings.Repeat(`\u0000`, 3<<20)
	h.store(h.topic("T", 1), message.Message{Body: []byte(body)})
	expectPulled(t, h.dial().pull(nil), remoting.Success, "1", body)
}

func TestQueueWaitsAtABodyThatNoFrameCanHold(t *testing.T) {
	var log strings.Builder
	h := startWith(t, model.Options{}, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	noise := make([]byte, remoting.MaxFrameBytes)
	_, _ = rand.Read(noise)
	h.store(h.topic("T", 1), message.Message{Body: []byte("before")}, message.Message{Body: noise}, message.Message{Body: []byte("after")})
	c := h.dial()
	expectPulled(t, c.pull(nil), remoting.Success, "1", "before")
	expectRefused(t, c.pull(fields{"queueOffset": 1}), remoting.SystemError, "sequence 2")
	expectPulled(t, c.pull(fields{"queueOffset": 2}), remoting.Success, "3", "after")
	h.shutDown()
	expectEqual(t, "logged", strings.Contains(log.String(), "sequence 2"), true)
}

func TestOthersCanPullWhenWaitingPullsAreAtTheirLimit(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	h.server.openPulls.Add(maxPulls)
	c := h.dial()
	expectPulled(t, c.pull(nil), remoting.PullNotFound, "0")
	c.Write([]byte(strings.Repeat(string(c.Request(remoting.PullMessage, waitingPullFields(nil), "")), assuredPulls)))
	expectRefused(t, c.pull(nil), remoting.SystemError, "too many pulls")
}

func TestPullPassesOverRemovedMessages(t *testing.T) {
	h := start(t)
	c := h.dial()
	c.sendTagged("a", "b", "c", "d", "e")
	batch := h.broker.NewBatch()
	for _, seq := range []broker.Seq{1, 3, 5} {
		batch.Remove(h.broker.Topic("T"), seq, false)
	}
	must(t, batch.Commit())
	expectPulled(t, c.pull(nil), remoting.PullOffsetMoved, "1")
	expectPulled(t, c.pull(fields{"queueOffset": 1}), remoting.Success, "5", "b", "d")
	expectPulled(t, c.pull(fields{"queueOffset": 4}), remoting.PullRetryImmediately, "5")
}

func TestDeletingATopicAnswersItsParkedPulls(t *testing.T) {
	h := start(t)
	topic := h.topic("T", 1)
	c := h.dial()
	c.park(nil)
	must(t, h.broker.DeleteTopic(topic))
	c.Receive().Expect(t, remoting.TopicNotExist)
}

func TestReadAndWriteQueuesDiffer(t *testing.T) {
	h := start(t)
	c := h.dial()
	c.send(fields{"queueId": 3}, "draining")
	must(t, h.model.PutTopic("T", 2, model.TopicSettings{ReadQueues: 6, Perm: model.PermRead | model.PermWrite}))
	expectPulled(t, c.pull(fields{"queueId": 3}), remoting.Success, "1", "draining")
	c.offset(remoting.UpdateConsumerOffset, fields{"queueId": 3, "commitOffset": 1})
	expectEqual(t, "offset of a draining queue", c.offset(remoting.QueryConsumerOffset, fields{"queueId": 3}), "1")

	// Nothing was ever written to this queue.
	expectEqual(t, "start", c.offset(remoting.QueryConsumerOffset, fields{"queueId": 5}), "0")
	expectEqual(t, "by time", c.offset(remoting.SearchOffsetByTimestamp, fields{"queueId": 5, "timestamp": 1}), "0")
	c.offset(remoting.UpdateConsumerOffset, fields{"queueId": 5, "commitOffset": 0})
	c.park(fields{"queueId": 5})
	must(t, h.model.PutTopic("T", 6, model.TopicSettings{ReadQueues: 6, Perm: model.PermRead | model.PermWrite}))
	h.dial().send(fields{"queueId": 5}, "new")
	expectPulled(t, c.Receive(), remoting.Success, "1", "new")
}

func TestFiltersOfWaitingPullsAreBounded(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	const filterBytes = 32 << 10
	long := fields{"subscription": strings.Repeat("t", filterBytes)}
	c.Write([]byte(strings.Repeat(string(c.Request(remoting.PullMessage, waitingPullFields(long), "")), maxFilterBytesPerConn/filterBytes)))
	expectRefused(t, c.pull(nil), remoting.SystemError, "8 MiB")
}
