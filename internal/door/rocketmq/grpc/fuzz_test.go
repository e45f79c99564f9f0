package grpc

import (
	"net/netip"
	"testing"

	"google.golang.org/protobuf/proto"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/message"
)

// No text in an accepted message can become another property, or be lost on the way to a consumer.
func FuzzPropertiesCrossIntact(f *testing.F) {
	f.Add("id", "标签", "group", "name", "value")
	f.Add("id\x02DELAY\x013", "", "", "a", "b")
	f.Add("id", "", "", "a", "b\x02TAGS\x01c")
	f.Fuzz(func(t *testing.T, id, tag, group, name, value string) {
		sent := &pb.Message{UserProperties: map[string]string{name: value}, SystemProperties: &pb.SystemProperties{MessageId: id, Tag: &tag, MessageGroup: &group}}
		o, err := outgoing(sent, netip.AddrPort{})
		if _, notUTF8 := proto.Marshal(sent); err != nil || notUTF8 != nil || name == "__SHARDINGKEY" {
			return
		}
		header := message.AppendRocketMQHeader(nil, o.RocketMQAttributes, o.Properties)
		got := delivered(nil, &broker.Record{Message: message.Message{Dialect: message.RocketMQ, Header: header}}, 0, netip.AddrPort{})
		delete(got.UserProperties, "__SHARDINGKEY")
		if s := got.SystemProperties; s.MessageId != id || s.GetTag() != tag || s.GetMessageGroup() != group || len(got.UserProperties) != 1 || got.UserProperties[name] != value {
			t.Fatalf("sent %v, got %v", sent, got)
		}
	})
}

// Whatever another door has stored, a consumer can be sent it.
func FuzzAnyRecordCanBeDelivered(f *testing.F) {
	f.Add(byte(message.NATS), []byte("NATS/1.0\r\nTAGS: \xFF\r\nUNIQ_KEY: \r\n\r\n"), []byte("body"))
	compressed := message.RocketMQAttributes{SysFlag: 1, BornMillis: 1 << 62}
	f.Add(byte(message.RocketMQ), message.AppendRocketMQHeader(nil, compressed, []byte("\xC3\x01x\x02")), []byte("x\x9Cdamaged"))
	f.Add(byte(message.RocketMQ), message.AppendRocketMQHeader(nil, message.RocketMQAttributes{}, []byte("last\x01unclosed")), []byte("body"))
	f.Fuzz(func(t *testing.T, dialect byte, header, body []byte) {
		r := &broker.Record{Message: message.Message{Dialect: message.Dialect(dialect % 3), Header: header, Body: body}}
		m := delivered(nil, r, 1, netip.AddrPort{})
		if _, err := proto.Marshal(m); err != nil || !m.SystemProperties.BornTimestamp.IsValid() || m.SystemProperties.MessageId == "" {
			t.Fatalf("%v: %v", err, m)
		}
	})
}
