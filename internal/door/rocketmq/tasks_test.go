package rocketmq

import (
	"context"
	"net/netip"
	"strings"
	"testing"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const relayCode, questionCode = 9000, 9001

// relay passes each request's body to the first member of G, and returns the answer.
type relay struct{ h *harness }

func (*relay) Handles(code remoting.Code) bool { return code == relayCode }

func (r *relay) Answer(ctx context.Context, request *remoting.Command, _ netip.AddrPort) (remoting.Packet, error) {
	return r.h.model.Consumers.Of("G")[0].Peer.(remoting.Caller).Call(ctx, remoting.Packet{Code: questionCode, Body: request.Body})
}

func startRelay(t *testing.T) (h *harness, member client) {
	r := new(relay)
	r.h = startWith(t, model.Options{}, Options{Admin: r})
	member = r.h.dial()
	member.join("a")
	return r.h, member
}

func TestAdministratorAsksAClient(t *testing.T) {
	h, c := startRelay(t)
	// On the one connection, this needs the reader to be free.
	c.Write(c.Request(relayCode, nil, "question"))
	question := c.AwaitRequest().Expect(t, questionCode)
	c.Write(remoting.AppendResponse(nil, question.Header, 7, "remark", []byte(question.Body+" answered")))
	answer := c.Receive().Expect(t, 7)
	expectEqual(t, "answer", answer.Remark+": "+answer.Body, "remark: question answered")

	tool := h.dial()
	tool.Write(tool.Request(relayCode, nil, ""))
	c.AwaitRequest()
	_ = c.Conn.Close()
	expectRefused(t, tool.Receive(), remoting.SystemError, "disconnected")
}

func TestTasksAreBoundedAndReleased(t *testing.T) {
	h, member := startRelay(t)
	tool := h.dial()
	tool.Write([]byte(strings.Repeat(string(tool.Request(relayCode, nil, "")), maxTasksPerConn)))
	expectRefused(t, tool.Call(relayCode, nil, ""), remoting.SystemError, "too many")
	for range maxTasksPerConn {
		member.AwaitRequest()
	}
	h.shutDown()
	expectEqual(t, "open tasks", h.server.openTasks.Load(), 0)
}

func TestAnswersThatWaitForRoomAreBounded(t *testing.T) {
	ts := newTasks(new(conn))
	ts.unsent.Store(maxTaskBytesPerConn)
	expectEqual(t, "code", model.CodeOf(ts.write([]byte("one too many"), nil)), remoting.SystemError)
	expectEqual(t, "bytes still counted", ts.unsent.Load(), maxTaskBytesPerConn)
}

func TestReplies(t *testing.T) {
	h := start(t)
	stale, requester, replier := h.dial(), h.dial(), h.dial()
	reply := fields{"a": "R", "b": h.model.ReplyTopic(), "e": 0, "i": "REPLY_TO_CLIENT\x01me\x02CORRELATION_ID\x017"}
	expectRefused(t, replier.Call(remoting.SendReplyMessageV2, reply, "pong"), remoting.SystemError, `"me" is not connected`)
	for _, c := range []client{stale, requester} {
		c.Call(remoting.HeartBeat, nil, `{"clientID":"me","producerDataSet":[{"groupName":"P"},{"groupName":"Q"}]}`).Expect(t, remoting.Success)
	}
	replier.Write(replier.Request(remoting.SendReplyMessageV2, reply, "pong"))
	pushed := requester.AwaitRequest().Expect(t, remoting.PushReplyMessage)
	expectEqual(t, "reply", pushed.Body == "pong" && strings.HasSuffix(pushed.Fields["properties"], "CORRELATION_ID\x017"), true)
	requester.Write(remoting.AppendResponse(nil, pushed.Header, remoting.Success, "", nil))
	expectEqual(t, "id", replier.Receive().Expect(t, remoting.Success).Fields["msgId"], h.await(h.model.ReplyTopic()).OffsetMsgId)

	reply["i"] = "a\x01b"
	expectRefused(t, replier.Call(remoting.SendReplyMessageV2, reply, "pong"), remoting.MessageIllegal, "REPLY_TO_CLIENT")
}

func TestResetReachesAPullingMember(t *testing.T) {
	h := start(t)
	c := h.dial()
	c.sendTagged("a", "b", "c")
	topic, err := h.model.Topic("T")
	must(t, err)
	reset := func(offset int64) { must(t, h.model.Reset(&topic, "G", map[broker.Queue]int64{0: offset})) }

	c.park(fields{"queueOffset": 3})
	reset(1)
	expectPulled(t, c.Receive(), remoting.PullOffsetMoved, "1")

	// This member has pulled everything, and must drop what it has yet to consume.
	c.park(fields{"queueOffset": 3, "commitOffset": 1})
	reset(3)
	expectPulled(t, c.Receive(), remoting.PullOffsetMoved, "3")

	reset(2)
	c.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 3})
	expectEqual(t, "after a stale commit", c.offset(remoting.QueryConsumerOffset, nil), "2")
	// A member that starts where the reset says has nothing to learn.
	expectPulled(t, c.pull(fields{"queueOffset": 2, "commitOffset": 2}), remoting.Success, "3", "c")
	c.offset(remoting.UpdateConsumerOffset, fields{"commitOffset": 3})
	expectEqual(t, "after a fresh one", c.offset(remoting.QueryConsumerOffset, nil), "3")
}

func TestPermissions(t *testing.T) {
	h := start(t)
	c := h.dial()
	c.sendTagged("a")
	must(t, h.model.PutTopic("T", 4, model.TopicSettings{ReadQueues: 4, Perm: model.PermRead}))
	expectRefused(t, c.Call(remoting.SendMessage, sendFields(nil), "b"), remoting.NoPermission, "closed to writes")
	expectPulled(t, c.pull(nil), remoting.Success, "1", "a")

	group := model.DefaultGroup("G")
	group.BroadcastEnabled = false
	must(t, h.model.PutGroup(group))
	c.Call(remoting.HeartBeat, nil, `{"clientID":"a","consumerDataSet":[{"groupName":"G","consumeType":1,"messageModel":"Broadcasting","subscriptionDataSet":[{"topic":"T","subVersion":"5"}]}]}`).Expect(t, remoting.Success)
	expectRefused(t, c.pull(fields{"sysFlag": 0}), remoting.NoPermission, "broadcasting")
	group.ConsumeEnabled = false
	must(t, h.model.PutGroup(group))
	expectRefused(t, c.pull(nil), remoting.NoPermission, "switched off")
	expectRefused(t, c.pop(nil), remoting.NoPermission, "switched off")

	must(t, h.model.PutTopic("T", 4, model.TopicSettings{ReadQueues: 4, Perm: model.PermWrite}))
	expectRefused(t, c.pull(fields{"consumerGroup": "H"}), remoting.NoPermission, "closed to reads")
}

func TestAPlaceIsFreeBeforeItsAnswerIsSeen(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	for range 200 {
		for _, topic := range []string{"T", "absent"} {
			c.pull(fields{"topic": topic})
			expectEqual(t, "open pulls", h.server.openPulls.Load(), 0)
			c.pop(fields{"topic": topic})
			expectEqual(t, "open tasks", h.server.openTasks.Load(), 0)
		}
	}
}
