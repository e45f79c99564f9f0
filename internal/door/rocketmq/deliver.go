package rocketmq

import (
	"bytes"
	"net/netip"
	"strconv"
	"time"

	"github.com/klauspost/compress/zlib"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

const (
	propertyTags      = "TAGS"
	propertyUniqueKey = "UNIQ_KEY"

	// This counts the headers that a message from another door lost in order to fit.
	propertyOmittedProperties = "TRIBUS_OMITTED_PROPERTIES"

	// maxForeignPropertiesBytes leaves room for the properties added here.
	maxForeignPropertiesBytes = remoting.MaxPropertiesBytes - 256
	// maxDeliveredBodyBytes leaves room in a frame for everything but the body.
	maxDeliveredBodyBytes = remoting.MaxFrameBytes - 64<<10
)

// recordEncoder lays out stored records for one consumer.
type recordEncoder struct {
	topic      *broker.Topic
	topicName  string
	storeHost  netip.AddrPort
	properties []byte // scratch
}

// append appends r as a stored message. It fails only for a body that no frame
// can hold: a consumer would take anything in its place for the message.
func (e *recordEncoder) append(dst []byte, r *broker.Record) ([]byte, error) {
	attributes := r.RocketMQAttributes()
	e.properties = r.AppendRocketMQProperties(e.properties[:0])
	m := remoting.StoredMessage{
		Topic:          e.topicName,
		QueueID:        int32(r.Queue),
		QueueOffset:    int64(r.Offset),
		Handle:         int64(e.topic.Handle(r.Seq)),
		Flag:           attributes.Flag,
		SysFlag:        attributes.SysFlag,
		BornMillis:     attributes.BornMillis,
		BornHost:       attributes.BornHost,
		StoreMillis:    time.Unix(0, r.Time).UnixMilli(),
		StoreHost:      e.storeHost,
		ReconsumeTimes: attributes.ReconsumeTimes,
		Body:           r.Body,
	}
	if r.Dialect != message.RocketMQ {
		m.BornMillis, m.BornHost = m.StoreMillis, m.StoreHost
		e.properties = fitProperties(e.properties)
		if id, _ := r.Get(propertyUniqueKey); len(id) == 0 {
			var key [32]byte
			e.properties = remoting.AppendProperty(e.properties, propertyUniqueKey, remoting.AppendUniqueKey(key[:0], r.Time, m.Handle))
		}
		if len(m.Body) > maxDeliveredBodyBytes {
			m.Body, m.SysFlag = deflate(m.Body), remoting.FlagCompressed
		}
	}
	if len(m.Body) > maxDeliveredBodyBytes {
		return dst, refuse(remoting.SystemError, "the message at offset %d of queue %d in %q (sequence %d) has %d bytes, too many for a RocketMQ frame even when compressed: "+
			"delete it, or move the group's offset past it", r.Offset, r.Queue, e.topicName, r.Seq, len(r.Body))
	}
	m.Properties = e.properties
	return m.Append(dst), nil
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

// fitProperties drops whole properties until the rest fit. The tag goes first,
// because a client discards a message that lacks the one it asked for.
func fitProperties(all []byte) []byte {
	if len(all) <= maxForeignPropertiesBytes {
		return all
	}
	tagPrefix := bytes.TrimSuffix(remoting.AppendProperty(nil, propertyTags, nil), []byte{remoting.PropertyEnd})
	var kept []byte
	omitted := 0
	for _, wantTag := range []bool{true, false} {
		for property := range bytes.SplitAfterSeq(all, []byte{remoting.PropertyEnd}) {
			switch {
			case bytes.HasPrefix(property, tagPrefix) != wantTag:
			case len(kept)+len(property) > maxForeignPropertiesBytes:
				omitted++
			default:
				kept = append(kept, property...)
			}
		}
	}
	return remoting.AppendProperty(kept, propertyOmittedProperties, []byte(strconv.Itoa(omitted)))
}
