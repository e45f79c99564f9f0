package rocketmq

import (
	"bytes"
	"net/netip"
	"strconv"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

const (
	propertyTags      = "TAGS"
	propertyUniqueKey = "UNIQ_KEY"

	// These say what a message from another door lost in order to fit.
	propertyOmittedProperties = "TRIBUS_OMITTED_PROPERTIES"
	propertyOmittedBodyBytes  = "TRIBUS_OMITTED_BODY_BYTES"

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

// append appends r as a stored message. It cannot fail: a record that a client
// could not decode would block its queue, or take its neighbours with it.
func (e *recordEncoder) append(dst []byte, r *broker.Record) []byte {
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
			e.addProperty(propertyUniqueKey, remoting.AppendUniqueKey(key[:0], r.Time, m.Handle))
		}
		if len(m.Body) > maxDeliveredBodyBytes {
			e.addProperty(propertyOmittedBodyBytes, []byte(strconv.Itoa(len(m.Body))))
			m.Body = nil
		}
	}
	m.Properties = e.properties
	return m.Append(dst)
}

func (e *recordEncoder) addProperty(name string, value []byte) {
	e.properties = remoting.AppendProperty(e.properties, name, value)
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
