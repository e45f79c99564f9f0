package rocketmq

import (
	"encoding/base64"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

const halfProperties = "TRAN_MSG\x01true\x02PGROUP\x01P\x02UNIQ_KEY\x01key\x02"

// startHurried has one short delay level, and asks about transactions at once and often.
func startHurried(t *testing.T) *harness {
	const soon = 10 * time.Millisecond
	return startWith(t, model.Options{DelayLevels: []time.Duration{soon}, FirstCheck: soon, CheckInterval: 20 * soon, MaxChecks: 255}, Options{})
}

// await returns the first message of a topic, which need not exist yet.
func (h *harness) await(topic string) *primitive.MessageExt {
	h.t.Helper()
	return messagesOf(h.awaitPull(topic))[0]
}

func (h *harness) awaitPull(topic string) remotingtest.Frame {
	h.t.Helper()
	changed := make(chan struct{}, 1)
	defer h.broker.Listen(broker.Listener{TopicChanged: func(*broker.Topic) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}})()
	for h.broker.Topic(topic) == nil {
		select {
		case <-changed:
		case <-time.After(remotingtest.Patience):
			h.t.Fatalf("the topic %s was not made", topic)
		}
	}
	return h.dial().Call(remoting.PullMessage, waitingPullFields(fields{"topic": topic}), "").Expect(h.t, remoting.Success)
}

func handleOf(t *testing.T, sent remotingtest.Frame) int64 {
	t.Helper()
	handle, err := strconv.ParseInt(sent.Fields["msgId"][16:], 16, 64)
	must(t, err)
	return handle
}

func (c client) endTransaction(handle any, verdict int) remotingtest.Frame {
	c.t.Helper()
	return c.Call(remoting.EndTransaction, fields{"producerGroup": "P", "commitLogOffset": handle, "commitOrRollback": verdict}, "")
}

func TestVerdicts(t *testing.T) {
	c := startWith(t, model.Options{FirstCheck: time.Hour}, Options{}).dial()
	sent := c.send(fields{"properties": halfProperties, "sysFlag": remoting.FlagPrepared, "queueId": 2}, "a")
	expectEqual(t, "transactionId", sent.Fields["transactionId"], "key")
	half := handleOf(t, sent)
	c.endTransaction(half, 0).Expect(t, remoting.Success)
	expectRefused(t, c.endTransaction(half, 4), remoting.InvalidParameter, "commitOrRollback")
	expectPulled(t, c.pull(fields{"queueId": 2}), remoting.PullNotFound, "0")

	c.endTransaction(half, remoting.FlagCommitted).Expect(t, remoting.Success)
	expectRefused(t, c.endTransaction(half, remoting.FlagCommitted), remoting.SystemError, "verdict")
	pulled := c.pull(fields{"queueId": 2})
	expectPulled(t, pulled, remoting.Success, "1", "a")
	expectEqual(t, "sysFlag", messagesOf(pulled)[0].SysFlag, remoting.FlagCommitted)
}

func TestSenderIsAskedBeforeItsFirstHeartbeat(t *testing.T) {
	h := startHurried(t)
	c := h.dial()
	c.Flag = remoting.OneWayRequest(0, 0).Flag
	c.Write(c.Request(remoting.SendMessage, sendFields(fields{"properties": halfProperties}), "a"))
	question := c.AwaitRequest().Expect(t, remoting.CheckTransactionState)
	m := messagesOf(question)[0]
	expectEqual(t, "question", [...]string{m.Topic, m.GetProperty("PGROUP"), question.Fields["transactionId"], question.Fields["offsetMsgId"]}, [...]string{"T", "P", "key", m.OffsetMsgId})
	h.dial().endTransaction(question.Fields["commitLogOffset"], remoting.FlagCommitted).Expect(t, remoting.Success)
	expectEqual(t, "body", string(h.await("T").Body), "a")
}

func TestRecall(t *testing.T) {
	h := start(t)
	c := h.dial()
	expectEqual(t, "a level's handle", c.send(fields{"properties": "DELAY\x0118"}, "a").Fields["recallHandle"], "")
	handle := c.send(fields{"properties": "TIMER_DELAY_SEC\x013600\x02UNIQ_KEY\x01key"}, "b").Fields["recallHandle"]
	text, err := base64.URLEncoding.DecodeString(handle)
	must(t, err)
	expectEqual(t, "what clients read", strings.HasPrefix(string(text), "v1 T broker-a "), true)
	request := fields{"topic": "T", "recallHandle": handle}
	expectEqual(t, "msgId", c.Call(remoting.RecallMessage, request, "").Expect(t, remoting.Success).Fields["msgId"], "key")
	expectRefused(t, c.Call(remoting.RecallMessage, request, ""), remoting.IllegalOperation, "already")
	expectEqual(t, "held", h.broker.Topic("T").State().Held, 1)
}

func TestFirstSendBackWakesAParkedPull(t *testing.T) {
	h := startHurried(t)
	c, other := h.dial(), h.dial()
	handle := handleOf(t, c.send(nil, "a"))
	c.park(fields{"topic": "%RETRY%G"})
	other.Call(remoting.ConsumerSendMsgBack, fields{"offset": handle, "group": "G"}, "").Expect(t, remoting.Success)
	pulled := c.Receive()
	expectPulled(t, pulled, remoting.Success, "1", "a")
	expectEqual(t, "retries", messagesOf(pulled)[0].ReconsumeTimes, 1)
	expectRefused(t, c.Call(remoting.ConsumerSendMsgBack, fields{"offset": handle + 1, "group": "G"}, ""), remoting.SystemError, "no longer stored")
}

func TestSendsToARetryTopic(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	send := func(body string, changes fields) {
		t.Helper()
		c.send(with(fields{"topic": "%RETRY%G", "properties": "DELAY\x0118"}, changes), body)
	}
	send("at its own limit", fields{"reconsumeTimes": 2, "maxReconsumeTimes": 2})
	send("at the group's", fields{"reconsumeTimes": 16})
	send("a", fields{"reconsumeTimes": 3, "maxReconsumeTimes": 2})
	send("b", fields{"reconsumeTimes": 17})
	c.lock(remoting.LockBatchMQ, "orderly", 0)
	send("c", nil)
	expectPulled(t, c.pull(fields{"topic": "%DLQ%G"}), remoting.Success, "3", "a", "b", "c")
	expectEqual(t, "held for a retry", h.broker.Topic("%RETRY%G").State().Held, 2)
}

func TestLongRetryTopicHasTheSecondLayout(t *testing.T) {
	c := start(t).dial()
	topic := model.RetryTopic(strings.Repeat("g", 200))
	c.send(fields{"topic": topic}, "a")
	body := c.pull(fields{"topic": topic}).Expect(t, remoting.Success).Body
	expectEqual(t, "magic", body[4:8], "\xDA\xA3\x20\xAB")
	expectEqual(t, "an int16 length", strings.Contains(body, "a\x00\xCF"+topic), true)
}

func TestRepeatIsAnsweredAsItsOriginal(t *testing.T) {
	h := start(t)
	c := h.dial()
	c.send(fields{"queueId": 1}, "before")
	first := c.send(fields{"queueId": 1, "properties": "TRIBUS_DEDUP_ID\x01x"}, "a")
	repeat := c.send(fields{"queueId": 3, "properties": "TRIBUS_DEDUP_ID\x01x"}, "a")
	for _, name := range []string{"msgId", "queueId", "queueOffset"} {
		expectEqual(t, name, repeat.Fields[name], first.Fields[name])
	}
	delayed := fields{"properties": "TRIBUS_DEDUP_ID\x01y\x02TIMER_DELAY_SEC\x013600"}
	c.send(delayed, "b")
	repeat = c.send(delayed, "b")
	expectEqual(t, "a held repeat", [...]string{repeat.Fields["duplicate"], repeat.Fields["recallHandle"]}, [...]string{"true", ""})
	state := h.broker.Topic("T").State()
	expectEqual(t, "stored and held", [...]uint64{state.Messages, state.Held}, [...]uint64{2, 1})
}

func TestRefusedSendBackNamesItsOwnCause(t *testing.T) {
	h := start(t)
	_, err := h.broker.CreateTopic(broker.TopicConfig{Name: "%RETRY%G", Queues: 1, MaxMessageBytes: 1})
	must(t, err)
	c := h.dial()
	answer := c.Call(remoting.ConsumerSendMsgBack, fields{"offset": handleOf(t, c.send(nil, "too large")), "group": "G"}, "")
	if answer.Code == remoting.Success || strings.Contains(answer.Remark, "batch") {
		t.Errorf("got code %d (%s)", answer.Code, answer.Remark)
	}
}
