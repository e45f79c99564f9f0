package model

import (
	"bytes"
	"net/netip"
	"slices"
	"time"

	"github.com/klauspost/compress/zlib"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

// maxDeliveredBodyBytes leaves room in a frame for everything but the body.
const maxDeliveredBodyBytes = remoting.MaxFrameBytes - 64<<10

// Attributes returns a record's, with the broker standing in for the producer of a message that came
// through another door.
func Attributes(r *broker.Record, storeHost netip.AddrPort) message.RocketMQAttributes {
	if r.Dialect == message.RocketMQ {
		return r.RocketMQAttributes()
	}
	return message.RocketMQAttributes{BornMillis: time.Unix(0, r.Time).UnixMilli(), BornHost: storeHost}
}

// AppendProperties appends a record's properties as a consumer gets them: always with a unique key.
func AppendProperties(dst []byte, r *broker.Record, h broker.Handle) []byte {
	dst = r.AppendRocketMQProperties(dst)
	if id, _ := r.Get(message.UniqueKey); len(id) == 0 {
		// The last property need not be closed.
		if len(dst) > 0 && dst[len(dst)-1] != remoting.PropertyEnd {
			dst = append(dst, remoting.PropertyEnd)
		}
		var key [32]byte
		dst = remoting.AppendProperty(dst, message.UniqueKey, remoting.AppendUniqueKey(key[:0], r.Time, int64(h)))
	}
	return dst
}

// Region is the one that upstream gives a broker by default.
const Region = "DefaultRegion"

// BrokerProperties returns what upstream adds to every message. A consumer needs the cluster in order
// to reply, and writes no trace without a region.
func (m *Model) BrokerProperties() []byte {
	properties := remoting.AppendProperty(nil, PropertyCluster, []byte(m.Cluster))
	properties = remoting.AppendProperty(properties, PropertyRegion, []byte(Region))
	return remoting.AppendProperty(properties, PropertyTraceOn, []byte("true"))
}

// Stored returns a record in the layout of the remoting protocol. Its properties are appended to
// properties, which may hold some already. It fails only for a body that no frame can hold: a consumer
// would take anything in its place for the message.
func Stored(topic string, r *broker.Record, h broker.Handle, storeHost netip.AddrPort, properties []byte) (remoting.StoredMessage, error) {
	attributes := Attributes(r, storeHost)
	m := remoting.StoredMessage{
		Topic:          topic,
		QueueID:        int32(r.Queue),
		QueueOffset:    int64(r.Offset),
		Handle:         int64(h),
		Flag:           attributes.Flag,
		SysFlag:        attributes.SysFlag,
		BornMillis:     attributes.BornMillis,
		BornHost:       attributes.BornHost,
		StoreMillis:    time.Unix(0, r.Time).UnixMilli(),
		StoreHost:      storeHost,
		ReconsumeTimes: attributes.ReconsumeTimes,
		Properties:     fitProperties(AppendProperties(properties, r, h)),
		Body:           r.Body,
	}
	if len(m.Body) > maxDeliveredBodyBytes {
		m.Body, m.SysFlag = deflate(m.Body), remoting.FlagCompressed
	}
	if len(m.Body) > maxDeliveredBodyBytes {
		return m, Refuse(remoting.SystemError, "the message at offset %d of queue %d in %q (sequence %d) has %d bytes, too many for a RocketMQ frame even when compressed: "+
			"delete it, or move the group's offset past it", r.Offset, r.Queue, topic, r.Seq, len(r.Body))
	}
	return m, nil
}

// deflate compresses in the one codec that every client undoes by itself.
func deflate(body []byte) []byte {
	var out bytes.Buffer
	// The level is valid, and writing to memory cannot fail.
	w, _ := zlib.NewWriterLevel(&out, zlib.BestSpeed)
	_, _ = w.Write(body)
	_ = w.Close()
	return out.Bytes()
}

// essentialProperties are those without which a client discards a message, or cannot answer for it.
var essentialProperties = []string{PropertyTags, message.UniqueKey, PropertyRetryTopic, PropertyPopReceipt, PropertyProducerGroup, PropertyTransaction}

// fitProperties drops whole properties until the rest fit the stored layout.
func fitProperties(all []byte) []byte {
	if len(all) <= remoting.MaxPropertiesBytes {
		return all
	}
	const roomForCount = 64
	var kept []byte
	omitted := int64(0)
	for _, essential := range []bool{true, false} {
		for name, value := range message.Properties(all) {
			if slices.Contains(essentialProperties, string(name)) != essential {
				continue
			}
			if longer := remoting.AppendProperty(kept, name, value); len(longer) <= remoting.MaxPropertiesBytes-roomForCount {
				kept = longer
			} else {
				omitted++
			}
		}
	}
	return appendNumber(kept, propertyOmitted, omitted)
}
