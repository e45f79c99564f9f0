package rocketmq

import (
	"net/netip"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

// maxBatchMessages keeps the answer, which lists every id, within a frame.
const maxBatchMessages = 1 << 16

// sendReceipt is what the answer to a send needs besides the broker's results.
type sendReceipt struct {
	topic         *broker.Topic
	transactionID string
	recall        model.RecallTicket
}

func (c *conn) send(cmd *remoting.Command) {
	cm := c.commits.current()
	request := awaitedRequest{header: cmd.Header, first: cm.batch.Len()}
	if request.send, request.refused = c.addSend(cm, cmd); request.refused != nil {
		c.warn(cmd.Code, request.refused)
	}
	// These point into the read buffer, which an idle commit must not keep alive.
	clear(cm.prepared)
	cm.await(request)
}

// addSend adds all of a send's messages to cm, or none. A refused send creates no topic.
func (c *conn) addSend(cm *commit, cmd *remoting.Command) (receipt sendReceipt, err error) {
	send, err := cmd.Send()
	if err != nil {
		return receipt, model.Invalid(err)
	}
	if string(send.Topic) != c.sendTopic {
		c.sendTopic = string(send.Topic)
	}
	name, isDeadLetter := c.server.deadLetterTopicFor(c.sendTopic, &send)
	if err := c.prepareSend(cm, &send, isDeadLetter); err != nil {
		return receipt, err
	}
	m, t := c.server.model, &c.destination
	if t.Stored == nil || t.Name != name || m.Clustered() && int(send.QueueID) >= t.WriteQueues {
		if *t, err = c.server.destination(name, &send); err != nil {
			*t = model.Topic{}
			return receipt, err
		}
	}

	queue := t.WriteQueue(int(send.QueueID))
	for i := range cm.prepared {
		cm.prepared[i].AddTo(cm.batch, t, queue)
	}
	receipt.topic = t.Stored
	p := &cm.prepared[0]
	switch {
	case p.Half():
		receipt.transactionID = string(p.UniqueKey)
		c.joinProducers(cmd, p.ProducerGroup, p.ReplyTo)
	case p.ReplyTo != nil && send.ProducerGroup != nil:
		c.joinProducers(cmd, send.ProducerGroup, p.ReplyTo)
	}
	if !send.Batch {
		receipt.recall = m.RecallTicket(t, p)
	}
	return receipt, nil
}

// destination makes sure that a queue is missing before its messages go to another.
func (s *Server) destination(name string, send *remoting.Send) (model.Topic, error) {
	t, err := s.model.Destination(name, int(send.DefaultQueues))
	if err != nil || !s.model.Clustered() || int(send.QueueID) < t.WriteQueues {
		return t, err
	}
	if err := s.model.Refresh(t.Stored); err != nil {
		return t, err
	}
	return s.model.Destination(name, int(send.DefaultQueues))
}

// prepareSend checks a send, and leaves at least one message in cm.prepared.
func (c *conn) prepareSend(cm *commit, send *remoting.Send, undelayed bool) error {
	m := c.server.model
	cm.prepared, cm.headers = cm.prepared[:0], cm.headers[:0]
	o := model.Outgoing{RocketMQAttributes: c.attributesOf(send), Topic: c.sendTopic, Properties: send.Properties, Body: send.Body, Undelayed: undelayed}
	if send.Batch {
		switch whole, err := m.Prepare(&cm.headers, &o); {
		case len(send.Body) == 0:
			return model.Refuse(remoting.MessageIllegal, "the batch is empty")
		case send.SysFlag&remoting.FlagCompressed != 0:
			return model.Refuse(remoting.MessageIllegal, "a batch cannot be compressed")
		case err != nil:
			return err
		case whole.Held():
			return model.Refuse(remoting.MessageIllegal, "a batch as a whole cannot be delayed or transactional")
		}
	}
	return send.EachMessage(func(item remoting.BatchItem) error {
		if len(cm.prepared) == maxBatchMessages {
			return model.Refuse(remoting.MessageIllegal, "a batch may hold at most %d messages", maxBatchMessages)
		}
		o.Flag, o.Properties, o.Body = item.Flag, item.Properties, item.Body
		p, err := m.Prepare(&cm.headers, &o)
		if err == nil && send.Batch && p.Half() {
			return model.Refuse(remoting.MessageIllegal, "a batch cannot hold a transactional message")
		}
		cm.prepared = append(cm.prepared, p)
		return err
	})
}

func (c *conn) attributesOf(send *remoting.Send) message.RocketMQAttributes {
	return message.RocketMQAttributes{
		Flag: send.Flag, SysFlag: send.SysFlag, ReconsumeTimes: send.ReconsumeTimes, BornMillis: send.BornMillis, BornHost: c.bornHost,
	}
}

func (cm *commit) appendSendAnswer(r *awaitedRequest, stored []broker.Result, storeHost netip.AddrPort) {
	first := placeOf(r.send.topic, stored[0])
	cm.ids = remoting.AppendOffsetID(cm.ids[:0], storeHost, int64(first.Handle))
	for _, result := range stored[1:] {
		cm.ids = remoting.AppendOffsetID(append(cm.ids, ','), storeHost, int64(placeOf(r.send.topic, result).Handle))
	}
	f := remoting.StartFrame(cm.answers, r.header.Response(remoting.Success), "")
	f.Text(model.PropertyRegion, model.Region)
	f.Text(model.PropertyTraceOn, "true")
	f.Bytes("msgId", cm.ids)
	f.Int("queueId", int64(first.Queue))
	// A held message has no offset yet. Like upstream, give its place among the held.
	f.Int("queueOffset", int64(first.Offset)+int64(first.Held))
	switch {
	case first.Duplicate:
		f.Text("duplicate", "true")
	case r.send.transactionID != "":
		f.Text("transactionId", r.send.transactionID)
	case r.send.recall != "":
		f.Text("recallHandle", r.send.recall.Handle(first.Handle))
	}
	cm.answers = f.Finish(nil)
}

// placeOf gives a repeat the place of its original, which may take a read. That stays zero if the
// original was held, or is gone.
func placeOf(t *broker.Topic, result broker.Result) broker.Result {
	if !result.Duplicate {
		return result
	}
	original := broker.Result{Duplicate: true}
	_ = t.Get(result.Seq, func(r *broker.Record) {
		original.Queue, original.Offset, original.Handle = r.Queue, r.Offset, t.Handle(r.Seq)
	})
	return original
}
