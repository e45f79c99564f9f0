package rocketmq

import (
	"strconv"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

func batchOf(messages ...*primitive.Message) string {
	return string(producer.MarshalMessageBatch(messages...))
}

func plainMessage(body string) *primitive.Message { return primitive.NewMessage("T", []byte(body)) }

func TestSendKeepsEveryAttribute(t *testing.T) {
	c := start(t).dial()
	for i, s := range []remoting.Serialization{remoting.JSON, remoting.Binary} {
		c.Serialization = s
		answer := c.Call(remoting.SendMessageV2, fields{
			"b": "T", "d": 4, "e": 2, "f": remoting.FlagMultiTags | 0x30, "g": 1234, "h": 7, "i": "键 x\x01a\r\n\"b\x02", "j": 3,
		}, "body").Expect(t, remoting.Success)
		expectEqual(t, "queueId", answer.Fields["queueId"], "2")
		expectEqual(t, "queueOffset", answer.Fields["queueOffset"], strconv.Itoa(i))

		m := messagesOf(c.pull(fields{"queueId": 2, "queueOffset": i}))[0]
		expectEqual(t, "id", m.OffsetMsgId, answer.Fields["msgId"])
		expectEqual(t, "property", m.GetProperty("键 x"), "a\r\n\"b")
		expectEqual(t, "the broker's properties", m.GetProperty("CLUSTER")+" "+m.GetProperty("MSG_REGION")+" "+m.GetProperty("TRACE_ON"), "DefaultCluster DefaultRegion true")
		expectEqual(t, "born host", m.BornHost, c.Conn.LocalAddr().String())
		expectEqual(t, "attributes", [...]int64{int64(m.SysFlag), m.BornTimestamp, int64(m.Flag), int64(m.ReconsumeTimes)}, [...]int64{2, 1234, 7, 3})
	}
}

func TestFirstSendMakesTheTopic(t *testing.T) {
	h := start(t)
	c := h.dial()
	for asked, want := range map[int]int{-1: 4, 0: 4, 2: 2, 100: 8} {
		name := "T" + strconv.Itoa(asked)
		c.send(fields{"topic": name, "defaultTopicQueueNums": asked, "queueId": -1}, "a")
		expectEqual(t, "queues of "+name, h.broker.Topic(name).Config().Queues, want)
	}
}

func TestSendToAQueueThatTheTopicLacks(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	expectEqual(t, "queueId", h.dial().send(fields{"queueId": 3}, "a").Fields["queueId"], "0")
}

func TestPipelinedSendsAreAnsweredInOrder(t *testing.T) {
	c := start(t).dial()
	const sends = 3000
	isRefused := func(i int) bool { return i%7 == 0 }
	var wire []byte
	for i := range sends {
		changes := fields{}
		if isRefused(i) {
			changes["properties"] = "DELAY\x01x"
		}
		wire = append(wire, c.Request(remoting.SendMessage, sendFields(changes), "body")...)
	}
	c.Write(wire)
	offset := 0
	for i := range sends {
		answer := c.Receive()
		expectEqual(t, "opaque", int(answer.Opaque), i+1)
		expectEqual(t, "refused", answer.Code != remoting.Success, isRefused(i))
		if !isRefused(i) {
			expectEqual(t, "offset", answer.Fields["queueOffset"], strconv.Itoa(offset))
			offset++
		}
	}
}

func TestOneWaySendIsStoredAndNotAnswered(t *testing.T) {
	c := start(t).dial()
	c.Flag = remoting.OneWayRequest(0, 0).Flag
	c.Write(c.Request(remoting.SendMessage, sendFields(nil), "a"))
	c.Write(c.Request(remoting.SendMessage, sendFields(fields{"topic": "bad name"}), "b"))
	c.Flag = 0
	c.send(nil, "c")
	expectPulled(t, c.pull(nil), remoting.Success, "2", "a", "c")
}

func TestBatchTakesConsecutiveOffsets(t *testing.T) {
	c := start(t).dial()
	c.send(nil, "a")
	answer := c.Call(remoting.SendBatchMessage, fields{"b": "T", "e": 0, "m": true}, batchOf(plainMessage("b"), plainMessage("c").WithTag("x")))
	expectEqual(t, "queueOffset", answer.Expect(t, remoting.Success).Fields["queueOffset"], "1")
	pulled := c.pull(fields{"queueOffset": 1})
	expectPulled(t, pulled, remoting.Success, "3", "b", "c")
	m := messagesOf(pulled)
	expectEqual(t, "ids", answer.Fields["msgId"], m[0].OffsetMsgId+","+m[1].OffsetMsgId)
	expectEqual(t, "tag", m[1].GetTags(), "x")
}

func TestRefusedSendsLeaveNothing(t *testing.T) {
	h := start(t)
	c := h.dial()
	good, half := batchOf(plainMessage("a")), plainMessage("b")
	half.WithProperties(map[string]string{"TRAN_MSG": "true", "PGROUP": "P"})
	for _, test := range []struct {
		changes fields
		body    string
		code    remoting.Code
		remark  string
	}{
		{fields{"properties": "DELAY\x01soon"}, "a", remoting.MessageIllegal, "DELAY"},
		{fields{"properties": "a\x01b\x02TIMER_DELAY_SEC\x0199999999\x02"}, "a", remoting.MessageIllegal, "more than a year"},
		{fields{"properties": "Tribus-Delay\x011h"}, "a", remoting.MessageIllegal, "Tribus-Delay"},
		{fields{"sysFlag": 4}, "a", remoting.MessageIllegal, "TRAN_MSG"},
		{fields{"properties": "TRAN_MSG\x01TRUE"}, "a", remoting.MessageIllegal, "PGROUP"},
		{fields{"sysFlag": remoting.FlagCompressed}, "plain text", remoting.MessageIllegal, "compressed"},
		{fields{"properties": strings.Repeat("p", remoting.MaxPropertiesBytes+1)}, "a", remoting.MessageIllegal, "32767"},
		{nil, strings.Repeat("b", model.MaxBodyBytes+1), remoting.MessageIllegal, "4194304"},
		{fields{"batch": true}, "", remoting.MessageIllegal, "empty"},
		{fields{"batch": true}, good + good[:9], remoting.MessageIllegal, "malformed batch"},
		{fields{"batch": true}, good + batchOf(half), remoting.MessageIllegal, "transactional"},
		{fields{"batch": true, "properties": "DELAY\x011"}, good, remoting.MessageIllegal, "as a whole"},
		{fields{"batch": true}, strings.Repeat(good, maxBatchMessages+1), remoting.MessageIllegal, "65536"},
		{fields{"topic": "TBW102"}, "a", remoting.NoPermission, "TBW102"},
		{fields{"topic": "a.b"}, "a", remoting.InvalidParameter, `"a.b"`},
		{fields{"topic": strings.Repeat("t", 128)}, "a", remoting.InvalidParameter, "127"},
		{fields{"topic": ""}, "a", remoting.InvalidParameter, `"topic"`},
		{fields{"queueId": "x"}, "a", remoting.InvalidParameter, `"queueId"`},
	} {
		expectRefused(t, c.Call(remoting.SendMessage, sendFields(test.changes), test.body), test.code, test.remark)
	}
	expectEqual(t, "topics", len(h.broker.Topics()), 0)
	c.send(fields{"properties": "DELAY\x010\x02TRAN_MSG\x01false"}, "asks for nothing")
}

func TestSendsOfOneReadShareOneSync(t *testing.T) {
	h := start(t)
	h.topic("T", 1)
	c := h.dial()
	before := h.broker.Stats().Syncs
	const sends = 10
	c.Write([]byte(strings.Repeat(string(c.Request(remoting.SendMessage, sendFields(nil), "a")), sends)))
	for range sends {
		c.Receive().Expect(t, remoting.Success)
	}
	expectEqual(t, "syncs", h.broker.Stats().Syncs-before, 1)
}

func TestSendToAFullTopic(t *testing.T) {
	h := start(t)
	h.declare(broker.TopicConfig{MaxMessages: 1, RefuseWhenFull: true})
	c := h.dial()
	batch := batchOf(plainMessage("a"), plainMessage("b"))
	expectRefused(t, c.Call(remoting.SendMessage, sendFields(fields{"batch": true}), batch), remoting.MessageIllegal, "only 1 of the batch's 2")
	expectRefused(t, c.Call(remoting.SendMessage, sendFields(nil), "c"), remoting.ServiceNotAvailable, "maximum messages")
}
