package rocketmq

import (
	"testing"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

// storeOld appends messages that are too old for a new group to start at them unasked.
func (h *harness) storeOld(topic *broker.Topic, q broker.Queue, bodies ...string) {
	h.t.Helper()
	batch := h.broker.NewBatch()
	for _, body := range bodies {
		batch.AppendWith(topic, q, &message.Message{Subject: []byte("T"), Body: []byte(body)}, &broker.AppendOptions{Time: time.Now().Add(-model.YoungAge).UnixNano()})
	}
	must(h.t, batch.Commit())
}

func (h *harness) resize(read, write int) {
	h.t.Helper()
	must(h.t, h.model.PutTopic("T", write, model.TopicSettings{ReadQueues: read, Perm: model.PermRead | model.PermWrite}))
}

func (h *harness) reset(offset int64) {
	h.t.Helper()
	topic, err := h.model.Topic("T")
	must(h.t, err)
	must(h.t, h.model.Reset(&topic, "G", map[broker.Queue]int64{0: offset}))
}

func TestGroupThatPoppedPullsOnFromThere(t *testing.T) {
	h := start(t)
	h.storeOld(h.topic("T", 1), 0, "a", "b", "c")
	c := h.dial()
	c.answerFor(remoting.AckMessage, c.pop(fields{"maxMsgNums": 2}), 0, 0).Expect(t, remoting.Success)
	expectEqual(t, "at the oldest message that is not acknowledged", c.offset(remoting.QueryConsumerOffset, nil), "1")
	c.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 2})
	expectEqual(t, "once it has pulled further", c.offset(remoting.QueryConsumerOffset, nil), "2")
}

func TestGroupMissesNothingInQueuesAddedWhileItIsAway(t *testing.T) {
	for _, readFirst := range []int{1, 2} {
		h := start(t)
		topic, c := h.topic("T", 1), h.dial()
		c.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 0})
		h.resize(readFirst, 2)
		h.storeOld(topic, 1, "a")
		h.resize(2, 2)
		expectEqual(t, "offset", c.offset(remoting.QueryConsumerOffset, fields{"queueId": 1}), "0")
		c.Call(remoting.QueryConsumerOffset, queueFields(fields{"queueId": 1, "consumerGroup": "new"}), "").Expect(t, remoting.QueryNotFound)

		c.offset(remoting.UpdateConsumerOffset, fields{"queueId": 1, "commitOffset": 1})
		h.resize(1, 1)
		h.resize(2, 2)
		expectEqual(t, "in a queue that came back", c.offset(remoting.QueryConsumerOffset, fields{"queueId": 1}), "1")
	}
}

func TestDrainedQueueThatWasTakenAwayIsNotPoppedAgain(t *testing.T) {
	h := start(t)
	topic, c := h.topic("T", 2), h.dial()
	h.storeOld(topic, 1, "drained")
	h.storeOld(topic, 0, "a")
	c.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 0})
	c.offset(remoting.UpdateConsumerOffset, fields{"queueId": 1, "commitOffset": 1})
	h.resize(1, 1)
	expectPopped(t, c.pop(nil), "a/0")
	h.reset(0)
	expectPopped(t, c.pop(nil), "a/0")
}

func TestResetThatNoMemberHeardOfEndsWithItsOffsets(t *testing.T) {
	for name, forget := range map[string]func(*harness){
		"the group is deleted": func(h *harness) { must(h.t, h.model.DeleteGroup("G", true)) },
		"the group pops":       func(h *harness) { h.dial().pop(nil).Expect(h.t, remoting.Success) },
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t)
			c := h.dial()
			c.sendTagged("a", "b", "c")
			h.reset(2)
			forget(h)
			expectPulled(t, c.pull(nil), remoting.Success, "3", "a", "b", "c")
		})
	}
}
