package codec_test

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/nats-io/stan.go/pb"

	"example.com/tribus/internal/door/nats/stan/codec"
)

type decoder interface{ Decode([]byte) error }

type marshaler interface{ Marshal() ([]byte, error) }

// Each golden frame is also checked against what the Go client's generated code writes.
var requests = []struct {
	frame  string
	client marshaler
	want   decoder
}{
	{
		"\x0a\x02me\x12\x02hb\x18\x01\x22\x02c1\x28\x05\x30\x58",
		&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb", Protocol: 1, ConnID: []byte("c1"), PingInterval: 5, PingMaxOut: 88},
		&codec.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb", Protocol: 1, ConnID: []byte("c1"), PingInterval: 5, PingMaxOut: 88},
	},
	{
		"\x0a\x02me\x12\x01g\x1a\x03foo\x22\x01r\x2a\x02\r\n\x32\x02c1\x52\x01x",
		&pb.PubMsg{ClientID: "me", Guid: "g", Subject: "foo", Reply: "r", Data: []byte("\r\n"), ConnID: []byte("c1"), Sha256: []byte("x")},
		&codec.PubMsg{ClientID: []byte("me"), GUID: []byte("g"), Channel: []byte("foo"), Reply: []byte("r"), Data: []byte("\r\n"), ConnID: []byte("c1")},
	},
	{
		"\x0a\x02me\x12\x03foo\x1a\x01q\x22\x02in\x28\x80\x08\x30\x1e\x3a\x01d\x50\x03\x58\x07\x60\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
		&pb.SubscriptionRequest{
			ClientID: "me", Subject: "foo", QGroup: "q", Inbox: "in", MaxInFlight: 1024, AckWaitInSecs: 30, DurableName: "d",
			StartPosition: pb.StartPosition_SequenceStart, StartSequence: 7, StartTimeDelta: -1,
		},
		&codec.SubscriptionRequest{
			ClientID: "me", Channel: "foo", Queue: "q", Inbox: "in", MaxInFlight: 1024, AckWaitSeconds: 30, Durable: "d",
			Start: codec.SequenceStart, StartSequence: 7, StartTimeDelta: -1,
		},
	},
	{"\x0a\x03foo\x10\xac\x02", &pb.Ack{Subject: "foo", Sequence: 300}, &codec.Ack{Channel: []byte("foo"), Sequence: 300}},
	{
		"\x0a\x02me\x12\x03foo\x1a\x02in\x22\x01d",
		&pb.UnsubscribeRequest{ClientID: "me", Subject: "foo", Inbox: "in", DurableName: "d"},
		&codec.UnsubscribeRequest{ClientID: "me", Channel: "foo", Inbox: "in"},
	},
}

func expectFrame(t *testing.T, client marshaler, frame string) {
	t.Helper()
	if written, err := client.Marshal(); err != nil || string(written) != frame {
		t.Errorf("the client writes %T as %q, not %q (error %v)", client, written, frame, err)
	}
}

func TestRequests(t *testing.T) {
	for _, r := range requests {
		expectFrame(t, r.client, r.frame)
		got := reflect.New(reflect.TypeOf(r.want).Elem()).Interface().(decoder)
		if err := got.Decode([]byte(r.frame)); err != nil || !reflect.DeepEqual(got, r.want) {
			t.Errorf("decoded %+v, want %+v (error %v)", got, r.want, err)
		}
	}

	const frame = "\x0a\x02me"
	expectFrame(t, &pb.CloseRequest{ClientID: "me"}, frame)
	expectFrame(t, &pb.Ping{ConnID: []byte("me")}, frame)
	for _, decode := range []func([]byte) ([]byte, error){codec.DecodeCloseRequest, codec.DecodePing} {
		if got, err := decode([]byte(frame)); err != nil || string(got) != "me" {
			t.Errorf("decoded %q (error %v)", got, err)
		}
	}
}

func TestResponses(t *testing.T) {
	connected := codec.ConnectResponse{
		PubPrefix: "p", SubRequests: "s", UnsubRequests: "u", CloseRequests: "c", SubCloseRequests: "k", PingRequests: "i",
		PingInterval: 5, PingMaxOut: 88, Protocol: 1,
	}
	for _, r := range []struct {
		frame  string
		client marshaler
		got    []byte
	}{
		{
			"\x0a\x01p\x12\x01s\x1a\x01u\x22\x01c\x32\x01k\x3a\x01i\x40\x05\x48\x58\x50\x01",
			&pb.ConnectResponse{
				PubPrefix: "p", SubRequests: "s", UnsubRequests: "u", CloseRequests: "c", SubCloseRequests: "k", PingRequests: "i",
				PingInterval: 5, PingMaxOut: 88, Protocol: 1,
			},
			connected.Append(nil),
		},
		{"\x2a\x02no", &pb.ConnectResponse{Error: "no"}, (&codec.ConnectResponse{Error: "no"}).Append(nil)},
		{"\x0a\x01g", &pb.PubAck{Guid: "g"}, codec.AppendPubAck(nil, []byte("g"), "")},
		{"\x0a\x01g\x12\x02no", &pb.PubAck{Guid: "g", Error: "no"}, codec.AppendPubAck(nil, []byte("g"), "no")},
		{"\x12\x01a", &pb.SubscriptionResponse{AckInbox: "a"}, codec.AppendSubscriptionResponse(nil, "a", "")},
		{"\x1a\x02no", &pb.SubscriptionResponse{Error: "no"}, codec.AppendSubscriptionResponse(nil, "", "no")},
		{"", &pb.PingResponse{}, codec.AppendStatus(nil, "")},
		{"\x0a\x02no", &pb.CloseResponse{Error: "no"}, codec.AppendStatus(nil, "no")},
		{
			"\x08\x01\x12\x03foo\x28\x09",
			&pb.MsgProto{Sequence: 1, Subject: "foo", Timestamp: 9},
			(&codec.Msg{Sequence: 1, Channel: "foo", Timestamp: 9}).Append(nil),
		},
		{
			"\x08\x02\x12\x03foo\x1a\x01r\x22\x02hi\x28\x09\x30\x01\x38\x03",
			&pb.MsgProto{Sequence: 2, Subject: "foo", Reply: "r", Data: []byte("hi"), Timestamp: 9, Redelivered: true, RedeliveryCount: 3},
			(&codec.Msg{Sequence: 2, Channel: "foo", Reply: []byte("r"), Data: []byte("hi"), Timestamp: 9, Redeliveries: 3}).Append(nil),
		},
	} {
		expectFrame(t, r.client, r.frame)
		if string(r.got) != r.frame {
			t.Errorf("%T is written as %q, want %q", r.client, r.got, r.frame)
		}
	}
}

func TestMalformed(t *testing.T) {
	for name, frame := range map[string]string{
		"cut tag":         "\x80",
		"cut text":        "\x0a\x05ab",
		"cut number":      "\x10\x80",
		"huge length":     "\x0a\xff\xff\xff\xff\xff\xff\xff\xff\x7f",
		"field zero":      "\x00\x00",
		"number for text": "\x08\x01",
		"text for number": "\x12\x01a",
		"stray group end": "\x1c",
	} {
		if err := new(codec.Ack).Decode([]byte(frame)); !errors.Is(err, codec.ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestPublishAndAckAllocateNothing(t *testing.T) {
	publish, ack, room := []byte(requests[1].frame), []byte(requests[3].frame), make([]byte, 0, 64)
	if n := testing.AllocsPerRun(100, func() {
		var p codec.PubMsg
		var a codec.Ack
		if p.Decode(publish) != nil || a.Decode(ack) != nil {
			t.Fatal("a golden frame is malformed")
		}
		codec.AppendPubAck(room, p.GUID, "")
		(&codec.Msg{Sequence: a.Sequence, Data: p.Data}).Append(room)
	}); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

// FuzzDecode checks that no bytes cause a panic, and that a publish which both
// this package and the client's generated code accept means the same to both.
func FuzzDecode(f *testing.F) {
	for _, r := range requests {
		f.Add([]byte(r.frame))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, d := range []decoder{new(codec.ConnectRequest), new(codec.SubscriptionRequest), new(codec.Ack), new(codec.UnsubscribeRequest)} {
			_ = d.Decode(data)
		}
		_, _ = codec.DecodePing(data)

		var ours codec.PubMsg
		var theirs pb.PubMsg
		if ours.Decode(data) != nil || theirs.Unmarshal(data) != nil {
			return
		}
		if string(ours.ClientID) != theirs.ClientID || string(ours.GUID) != theirs.Guid || string(ours.Channel) != theirs.Subject ||
			string(ours.Reply) != theirs.Reply || !bytes.Equal(ours.Data, theirs.Data) || !bytes.Equal(ours.ConnID, theirs.ConnID) {
			t.Errorf("decoded %q, but the client's code reads %+v", ours, theirs)
		}
	})
}
