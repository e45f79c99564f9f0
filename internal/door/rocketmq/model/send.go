package model

import (
	"bytes"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

// MaxBodyBytes is upstream's default, for a message or a batch as it is sent.
const MaxBodyBytes = 4 << 20

// Outgoing is a message as a producer sent it.
type Outgoing struct {
	message.RocketMQAttributes
	// Topic is where it was sent.
	Topic            string
	Properties, Body []byte
	// Undelayed ignores any delay that the properties ask for, as for a dead letter.
	Undelayed bool
}

// Prepared is a message that has passed its checks. It borrows the Outgoing's slices.
type Prepared struct {
	header, body []byte
	options      broker.AppendOptions
	// UniqueKey may be empty.
	UniqueKey []byte
	// ProducerGroup is whom to ask about a half message.
	ProducerGroup []byte
	// ReplyTo is the client that a request comes from, or that a reply is for.
	ReplyTo []byte
	// Recallable is set for a message with a timer that is still to run.
	Recallable bool
}

// Held reports whether the message waits for a time or a verdict.
func (p *Prepared) Held() bool { return p.options.HoldUntil != 0 }

// Half reports whether the message waits for a verdict.
func (p *Prepared) Half() bool { return p.options.Hold == broker.UntilDecided }

// directives are the properties that say how a message is to be stored.
type directives struct {
	schedule
	transaction, producerGroup, immunity []byte
	hasForeignDelay                      bool
	uniqueKey, replyTo, deduplicationID  []byte
}

// note reports whether a property is kept in the stored message.
func (d *directives) note(name, value []byte) (keep bool) {
	switch string(name) {
	case message.UniqueKey:
		d.uniqueKey = value
	case PropertyDelayLevel:
		d.level = value
		return false
	case PropertyRealTopic:
		d.delayedFor = value
		return false
	case PropertyReplyTo:
		d.replyTo = value
	case foreignDelay:
		d.hasForeignDelay = true
		return false
	case PropertyDelaySeconds:
		d.seconds = value
	case PropertyDelayMillis:
		d.millis = value
	case PropertyDeliverAt:
		d.at = value
	case PropertyTimerDue:
		d.hasRun = true
	case PropertyTransaction:
		d.transaction = value
		return false
	case PropertyProducerGroup:
		d.producerGroup = value
	case PropertyCheckImmunity:
		d.immunity = value
	case PropertyDeduplicationID:
		d.deduplicationID = value
		return false
	case PropertyPopReceipt, PropertyCluster, PropertyRegion, PropertyTraceOn:
		return false
	}
	return true
}

// Prepare checks a message, and works out how it is to be stored. It appends to scratch, whose earlier
// contents it leaves alone, so that all of a batch can be checked before any of it is added.
func (m *Model) Prepare(scratch *[]byte, o *Outgoing) (Prepared, error) {
	switch {
	case len(o.Body) > MaxBodyBytes:
		return Prepared{}, Refuse(remoting.MessageIllegal, "the body has %d bytes, and the limit is %d", len(o.Body), MaxBodyBytes)
	case len(o.Properties) > remoting.MaxPropertiesBytes:
		return Prepared{}, Refuse(remoting.MessageIllegal, "the properties have %d bytes, and the limit is %d", len(o.Properties), remoting.MaxPropertiesBytes)
	case o.SysFlag&remoting.FlagCompressed != 0 && !LooksCompressed(o.SysFlag, o.Body):
		return Prepared{}, Refuse(remoting.MessageIllegal, "sysFlag says compressed, but the body is not in that codec")
	}
	return m.prepare(scratch, o)
}

func (m *Model) prepare(scratch *[]byte, o *Outgoing) (Prepared, error) {
	attributes := o.RocketMQAttributes
	attributes.SysFlag &= remoting.FlagCompressed | remoting.FlagMultiTags | remoting.MaskCodec | remoting.FlagCommitted
	start := len(*scratch)
	header := message.AppendRocketMQHeader(*scratch, attributes, nil)
	var d directives
	for name, value := range message.Properties(o.Properties) {
		if len(value) > 0 && d.note(name, value) {
			header = remoting.AppendProperty(header, name, value)
		}
	}

	p := Prepared{body: o.Body, UniqueKey: d.uniqueKey, ProducerGroup: d.producerGroup, ReplyTo: d.replyTo, options: broker.AppendOptions{ID: d.deduplicationID}}
	d.dropServedLevel(o.Topic)
	due, level, err := d.due(m.DelayLevels)
	if d.hasForeignDelay {
		err = Refuse(remoting.MessageIllegal, "the property %s is for NATS: use %s or %s", foreignDelay, PropertyDelayLevel, PropertyDelayMillis)
	}
	switch inTransaction := bytes.EqualFold(d.transaction, []byte("true")); {
	case inTransaction && (o.ReconsumeTimes == 0 || d.level == nil):
		if err == nil {
			err = m.prepareHalf(&p, &d)
		}
		// Its delay starts at the commit.
		if d.level != nil {
			header = remoting.AppendProperty(header, PropertyDelayLevel, d.level)
		}
		attributes.SysFlag |= remoting.FlagCommitted
		message.AppendRocketMQHeader(header[:start], attributes, nil)
	case o.SysFlag&remoting.FlagPrepared != 0 && !inTransaction:
		err = Refuse(remoting.MessageIllegal, "sysFlag says transactional, but the property %s is not true", PropertyTransaction)
	case o.Undelayed:
		err = nil
	case !due.IsZero():
		p.options.HoldUntil, p.Recallable = due.UnixNano(), level == 0
		if d.hasTimer() {
			header = appendNumber(header, PropertyTimerDue, due.UnixMilli())
		}
		if level > 0 {
			header = appendServedLevel(header, level, o.Topic)
		}
	}
	*scratch, p.header = header, header[start:len(header):len(header)]
	return p, err
}

// AddTo adds one command that stores the message in a topic that Destination returned.
func (p *Prepared) AddTo(batch *broker.Batch, t *Topic, q broker.Queue) {
	m := message.Message{Subject: []byte(t.Name), Dialect: message.RocketMQ, Header: p.header, Body: p.body}
	if p.Held() || len(p.options.ID) > 0 {
		batch.AppendWith(t.Stored, q, &m, &p.options)
	} else {
		batch.Append(t.Stored, q, &m)
	}
}

// LooksCompressed checks a body's first bytes against its codec. The Java
// client silently skips the rest of a pull at a body that it cannot inflate.
func LooksCompressed(sysFlag int32, body []byte) bool {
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
