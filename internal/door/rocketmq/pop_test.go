package rocketmq

import (
	"fmt"
	"slices"
	"testing"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

const anHour = 3_600_000

func (c client) pop(changes fields) remotingtest.Frame {
	c.t.Helper()
	return c.Call(remoting.PopMessage, with(queueFields(fields{"queueId": anyQueue, "maxMsgNums": 32, "invisibleTime": anHour, "initMode": 0}), changes), "")
}

// answerFor sends an ack or a change, with the receipt that a client builds from a lease's answer.
func (c client) answerFor(code remoting.Code, lease remotingtest.Frame, offset, invisible int) remotingtest.Frame {
	c.t.Helper()
	extraInfo := fmt.Sprintf("0 %s %s 0 0 broker-a 0 %d", lease.Fields["popTime"], lease.Fields["invisibleTime"], offset)
	return c.Call(code, queueFields(fields{"offset": offset, "extraInfo": extraInfo, "invisibleTime": invisible}), "")
}

func expectPopped(t *testing.T, f remotingtest.Frame, want ...string) {
	t.Helper()
	var got []string
	for _, m := range messagesOf(f.Expect(t, remoting.Success)) {
		got = append(got, fmt.Sprintf("%s/%d", m.Body, m.ReconsumeTimes))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestPopAckAndRetry(t *testing.T) {
	h := start(t)
	c := h.dial()
	c.sendTagged("a", "unwanted", "b")
	c.send(fields{"queueId": 2, "properties": "TAGS\x01a"}, "elsewhere")
	first := c.pop(fields{"exp": "a || b"})
	expectPopped(t, first, "a/0", "b/0", "elsewhere/0")
	expectEqual(t, "offsets", first.Fields["startOffsetInfo"]+" | "+first.Fields["msgOffsetInfo"], "0 0 0;0 2 0 | 0 0 0,2;0 2 0")
	expectEqual(t, "fields of an empty answer", len(c.pop(nil).Expect(t, remoting.PollingTimeout).Fields), 4)

	for range 2 {
		c.answerFor(remoting.AckMessage, first, 0, 0).Expect(t, remoting.Success)
	}
	expectRefused(t, c.answerFor(remoting.ChangeInvisibleTime, first, 0, 0), remoting.NoMessage, "finished")
	expectRefused(t, c.answerFor(remoting.AckMessage, first, 3, 0), remoting.NoMessage, "has not popped")

	changed := c.answerFor(remoting.ChangeInvisibleTime, first, 2, 10).Expect(t, remoting.Success)
	second := c.pop(fields{"pollTime": 60_000})
	expectPopped(t, second, "b/1")
	expectRefused(t, c.answerFor(remoting.AckMessage, changed, 2, 0), remoting.NoMessage, "stale")
	c.answerFor(remoting.AckMessage, second, 2, 0).Expect(t, remoting.Success)
	h.expectProgress("[3 0 0 0]")
}

func (h *harness) expectProgress(want string) {
	h.t.Helper()
	topic, err := h.model.Topic("T")
	must(h.t, err)
	progress, err := topic.Progress("G")
	must(h.t, err)
	expectEqual(h.t, "progress", fmt.Sprint(progress), want)
}

func TestBatchAck(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	c.sendTagged(slices.Repeat([]string{"a"}, 12)...)
	popped := c.pop(nil)
	ack := func(from int, bits string) remotingtest.Frame {
		return c.Call(remoting.BatchAckMessage, nil, fmt.Sprintf(`{"acks":[{"c":"G","t":"T","r":"0","so":%d,"q":0,"rq":0,"pt":%s,"it":%d,"b":%q}],"brokerName":"broker-a"}`,
			from, popped.Fields["popTime"], anHour, bits))
	}
	ack(0, "/wU=").Expect(t, remoting.Success) // 0 to 8, and 10
	h.expectProgress("[9]")
	expectRefused(t, ack(9, "DQ=="), remoting.NoMessage, "offset 12") // 9, 11 and 12
	h.expectProgress("[12]")
}

func TestWaitingPopHoldsUpNothing(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	pop := c.Request(remoting.PopMessage, queueFields(fields{"maxMsgNums": 1, "invisibleTime": anHour, "initMode": 0, "pollTime": 60_000}), "")
	c.Write(pop)
	c.offset(remoting.GetMaxOffset, nil)
	h.dial().sendTagged("a")
	expectPopped(t, c.Receive(), "a/0")

	c.Write(pop)
	c.offset(remoting.GetMaxOffset, nil)
	h.shutDown()
	c.Receive().Expect(t, remoting.ServiceNotAvailable)
}

func TestRefusedPops(t *testing.T) {
	c := start(t).dial()
	c.sendTagged("a")
	expectRefused(t, c.pop(fields{"topic": "absent"}), remoting.TopicNotExist, "absent")
	expectRefused(t, c.pop(fields{"topic": "%RETRY%G"}), remoting.NoPermission, "pulled")
	expectRefused(t, c.pop(fields{"invisibleTime": -1}), remoting.InvalidParameter, "invisibleTime")
	expectRefused(t, c.pop(fields{"expType": "SQL92", "exp": "a >"}), remoting.SubscriptionParseFailed, "SQL92")
	expectRefused(t, c.answerFor(remoting.AckMessage, remotingtest.Frame{}, 0, 0), remoting.NoMessage, "has not popped")
	expectRefused(t, c.Call(remoting.AckMessage, queueFields(fields{"offset": 0, "extraInfo": "x"}), ""), remoting.InvalidParameter, "extraInfo")
}

func TestAssignments(t *testing.T) {
	h := start(t)
	h.topic("T", 2)
	c := h.dial()
	ask := func(strategy string) remotingtest.Frame {
		return c.Call(remoting.QueryAssignment, nil, `{"topic":"T","consumerGroup":"G","clientId":"b","messageModel":"CLUSTERING","strategyName":"`+strategy+`"}`)
	}
	const assigned = `{"messageQueueAssignments":[{"messageQueue":{"topic":"T","brokerName":"broker-a","queueId":%d},"mode":%q}]}`
	expectEqual(t, "before a heartbeat", ask("AVG").Body, `{"messageQueueAssignments":null}`)
	h.dial().join("a")
	c.join("b")
	expectEqual(t, "pulling", ask("AVG").Body, fmt.Sprintf(assigned, 1, "PULL"))
	expectRefused(t, ask("CONFIG"), remoting.InvalidParameter, "CONFIG")
	must(t, h.model.SetRequestMode("T", "G", model.RequestMode{Pop: true}))
	expectEqual(t, "popping", ask("AVG").Body, fmt.Sprintf(assigned, -1, "POP"))
}
