package grpc

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

// keep copies a record that the broker has only lent.
func keep(r *broker.Record) *broker.Record {
	kept := *r
	kept.Subject, kept.Header, kept.Body = nil, bytes.Clone(r.Header), bytes.Clone(r.Body)
	return &kept
}

// delivered returns a record from any door as a client is shown it. The message may share the record's body.
func delivered(topic *pb.Resource, r *broker.Record, h broker.Handle, storeHost netip.AddrPort) *pb.Message {
	attributes := model.Attributes(r, storeHost)
	system := &pb.SystemProperties{
		MessageType:    pb.MessageType_NORMAL,
		BodyEncoding:   pb.Encoding_IDENTITY,
		BornTimestamp:  timestamppb.New(time.UnixMilli(attributes.BornMillis)),
		BornHost:       attributes.BornHost.Addr().String(),
		StoreTimestamp: timestamppb.New(time.Unix(0, r.Time)),
		StoreHost:      storeHost.String(),
		QueueId:        int32(r.Queue),
		QueueOffset:    new(int64(r.Offset)),
	}
	// The Java client throws away a whole response for one time that is out of range.
	if !system.BornTimestamp.IsValid() {
		system.BornTimestamp = system.StoreTimestamp
	}
	m := &pb.Message{Topic: topic, SystemProperties: system, UserProperties: map[string]string{}}
	for name, value := range message.Properties(model.AppendProperties(nil, r, h)) {
		addProperty(m, text(name), text(value))
	}
	switch {
	case attributes.SysFlag&remoting.MaskTransaction != 0:
		system.MessageType = pb.MessageType_TRANSACTION
	case system.DeliveryTimestamp != nil:
		system.MessageType = pb.MessageType_DELAY
	case system.MessageGroup != nil:
		system.MessageType = pb.MessageType_FIFO
	}
	if system.DeadLetterQueue != nil {
		system.DeadLetterQueue.MessageId = system.MessageId
	}

	var err error
	if m.Body, err = r.PlainBody(); err != nil {
		// The client then inflates it, or treats it as corrupt. Either way it is not taken for the text.
		system.BodyEncoding = pb.Encoding_GZIP
	}
	system.BodyDigest = &pb.Digest{Type: pb.DigestType_MD5, Checksum: fmt.Sprintf("%X", md5.Sum(m.Body))}
	return m
}

func addProperty(m *pb.Message, name, value string) {
	system := m.SystemProperties
	switch name {
	case message.UniqueKey:
		system.MessageId = value
	case message.Keys:
		system.Keys = append(system.Keys, strings.FieldsFunc(value, func(c rune) bool { return c == ' ' })...)
	case model.PropertyTags:
		system.Tag = &value
	case model.PropertyShardingKey:
		system.MessageGroup = &value
	case propertyTraceContext:
		system.TraceContext = &value
	case propertyBornHost:
		system.BornHost = value
	case model.PropertyDeliverAt, model.PropertyTimerDue:
		millis, err := strconv.ParseInt(value, 10, 64)
		if at := timestamppb.New(time.UnixMilli(millis)); err == nil && at.IsValid() {
			system.DeliveryTimestamp = at
		}
	case broker.DeadLetterTopic, model.PropertyRetryTopic:
		// A message that failed again in a dead-letter topic has its latest origin first.
		if system.DeadLetterQueue == nil {
			system.DeadLetterQueue = &pb.DeadLetterQueue{Topic: value}
		}
	}
	if _, repeated := m.UserProperties[name]; !repeated && !reservedProperties[name] {
		m.UserProperties[name] = value
	}
}

// text escapes what is not UTF-8, since protobuf would refuse the whole message.
func text(b []byte) string {
	if !utf8.Valid(b) {
		b = message.AppendEscaped(nil, b, func(c byte) bool { return c >= utf8.RuneSelf })
	}
	return string(b)
}
