package rocketmq

import (
	"bytes"
	"math/rand/v2"
	"net/netip"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

const (
	maxBodyBytes = 4 << 20 // upstream's default, for a message or a batch
	// maxBatchMessages keeps the answer, which lists every id, within a frame.
	maxBatchMessages = 1 << 16
)

func (c *conn) send(cmd *remoting.Command) {
	cm := c.commits.current()
	request := awaitedRequest{header: cmd.Header, first: cm.batch.Len(), isSend: true}
	if request.refused = c.addSend(cm, cmd); request.refused != nil {
		c.warn(cmd.Code, request.refused)
	}
	cm.await(request)
}

// addSend adds all of a send's messages to cm, or none. A refused send creates
// no topic.
func (c *conn) addSend(cm *commit, cmd *remoting.Command) error {
	send, err := cmd.Send()
	if err != nil {
		return invalid(err)
	}
	if string(send.Topic) != c.sendTopic {
		if err := checkSendTopic(string(send.Topic)); err != nil {
			return err
		}
		c.sendTopic = string(send.Topic)
	}
	if err := cm.checkSend(&send); err != nil {
		return err
	}
	topic := c.server.broker.Topic(c.sendTopic)
	if topic == nil {
		if topic, err = c.server.broker.EnsureTopic(c.sendTopic, min(max(int(send.DefaultQueues), 0), templateQueues)); err != nil {
			return err
		}
	}
	if isPrivate(topic) {
		return refuse(remoting.NoPermission, "the topic name %s is reserved", c.sendTopic)
	}

	queue := chooseQueue(int(send.QueueID), topic.Config().Queues)
	attributes := message.RocketMQAttributes{
		SysFlag:        send.SysFlag & (remoting.FlagCompressed | remoting.FlagMultiTags | remoting.MaskCodec),
		ReconsumeTimes: send.ReconsumeTimes,
		BornMillis:     send.BornMillis,
		BornHost:       c.bornHost,
	}
	return send.EachMessage(func(item remoting.BatchItem) error {
		attributes.Flag = item.Flag
		cm.header = message.AppendRocketMQHeader(cm.header[:0], attributes, item.Properties)
		cm.batch.Append(topic, queue, &message.Message{Subject: send.Topic, Dialect: message.RocketMQ, Header: cm.header, Body: item.Body})
		return nil
	})
}

// chooseQueue wraps a queue that the topic lacks, which a producer picks when
// it holds the template's route. Messages sent to one queue still share one.
func chooseQueue(requested, queues int) broker.Queue {
	if requested < 0 {
		return broker.Queue(rand.IntN(queues))
	}
	return broker.Queue(requested % queues)
}

func checkSendTopic(name string) error {
	switch {
	case name == templateTopic:
		return refuse(remoting.NoPermission, "%s is a template for routes and takes no messages", templateTopic)
	case isRetryTopic(name):
		// This is a consumer's second way to hand a message back. Refused that
		// too, it keeps the message, holds its offset and retries by itself.
		return refuse(remoting.NoPermission, "sending to a retry topic is not supported")
	}
	return checkName("topic", name, remoting.MaxTopicBytes)
}

func (cm *commit) checkSend(send *remoting.Send) error {
	switch {
	case len(send.Body) > maxBodyBytes:
		return refuse(remoting.MessageIllegal, "the body has %d bytes, and the limit is %d", len(send.Body), maxBodyBytes)
	case send.SysFlag&remoting.MaskTransaction != 0:
		return refuse(remoting.MessageIllegal, "transactional messages are not supported")
	case send.SysFlag&remoting.FlagCompressed != 0 && (send.Batch || !looksCompressed(send.SysFlag, send.Body)):
		return refuse(remoting.MessageIllegal, "sysFlag says compressed, but the body is not one message in that codec")
	case send.Batch && len(send.Body) == 0:
		return refuse(remoting.MessageIllegal, "the batch is empty")
	}
	if send.Batch {
		if err := cm.checkProperties(send.Properties); err != nil {
			return err
		}
	}
	count := 0
	return send.EachMessage(func(item remoting.BatchItem) error {
		if count++; count > maxBatchMessages {
			return refuse(remoting.MessageIllegal, "a batch may hold at most %d messages", maxBatchMessages)
		}
		return cm.checkProperties(item.Properties)
	})
}

// checkProperties refuses the properties that ask for a feature this broker
// lacks. Storing such a message would deliver it early, or uncommitted.
func (cm *commit) checkProperties(properties []byte) error {
	if len(properties) > remoting.MaxPropertiesBytes {
		return refuse(remoting.MessageIllegal, "the properties have %d bytes, and the limit is %d", len(properties), remoting.MaxPropertiesBytes)
	}
	cm.header = message.AppendRocketMQHeader(cm.header[:0], message.RocketMQAttributes{}, properties)
	m := message.Message{Dialect: message.RocketMQ, Header: cm.header}
	for name, value := range m.Headers() {
		if feature := featureAskedFor(name, value); feature != "" {
			return refuse(remoting.MessageIllegal, "%s messages (property %s) are not supported", feature, name)
		}
	}
	return nil
}

func featureAskedFor(name, value []byte) string {
	if len(value) == 0 {
		return ""
	}
	switch string(name) {
	case "DELAY", "Tribus-Delay":
		if string(value) != "0" && value[0] != '-' {
			return "delayed"
		}
	case "TIMER_DELIVER_MS", "TIMER_DELAY_MS", "TIMER_DELAY_SEC":
		return "timer"
	case "TRAN_MSG":
		if bytes.EqualFold(value, []byte("true")) {
			return "transactional"
		}
	case "REPLY_TO_CLIENT":
		return "request-reply"
	}
	return ""
}

// looksCompressed checks a body's first bytes against its codec. The Java
// client silently skips the rest of a pull at a body that it cannot inflate.
func looksCompressed(sysFlag int32, body []byte) bool {
	switch sysFlag & remoting.MaskCodec {
	case 0, remoting.CodecZlib:
		const deflate = 8
		return len(body) > 2 && body[0]&0xF == deflate && (int(body[0])<<8|int(body[1]))%31 == 0
	case remoting.CodecLZ4:
		return bytes.HasPrefix(body, []byte("\x04\x22\x4D\x18"))
	case remoting.CodecZstandard:
		return bytes.HasPrefix(body, []byte("\x28\xB5\x2F\xFD"))
	}
	return false
}

func (cm *commit) appendSendAnswer(request remoting.Header, stored []broker.Result, storeHost netip.AddrPort) {
	cm.ids = cm.ids[:0]
	for i := range stored {
		if i > 0 {
			cm.ids = append(cm.ids, ',')
		}
		cm.ids = remoting.AppendOffsetID(cm.ids, storeHost, int64(stored[i].Handle))
	}
	f := remoting.StartFrame(cm.answers, request.Response(remoting.Success), "")
	f.Bytes("msgId", cm.ids)
	f.Int("queueId", int64(stored[0].Queue))
	f.Int("queueOffset", int64(stored[0].Offset))
	f.Text("MSG_REGION", "DefaultRegion")
	f.Text("TRACE_ON", "true")
	cm.answers = f.Finish(nil)
}
