package stan_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	stango "github.com/nats-io/stan.go"
	"github.com/nats-io/stan.go/pb"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan"
)

func TestPublishAndSubscribe(t *testing.T) {
	f := start(t)
	c := f.connect("me")
	first, second, other := f.subscribe(c, "foo.bar", ""), f.subscribe(c, "foo.bar", ""), f.subscribe(c, "foo", "")
	before := time.Now()
	f.publish(c, "foo.bar", 1, 3)
	f.publish(c, "foo", 1, 1)
	m := first.expect("1", "2", "3")[0]
	second.expect("1", "2", "3")
	other.expect("1")
	if at := time.Unix(0, m.Timestamp); m.Subject != "foo.bar" || at.Before(before) || at.After(time.Now()) {
		t.Errorf("got %+v", m.MsgProto)
	}
}

func TestPublishRefusals(t *testing.T) {
	c := start(t).connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb"})
	requests := []marshaler{garbage{}, &pb.PubMsg{ClientID: "me", Subject: "foo"}, &pb.PubMsg{ClientID: "nobody", Guid: "g", Subject: "foo"}}
	for _, channel := range []string{"", "a.*", "a>", "a/b", "a..b", ".a", "a."} {
		requests = append(requests, &pb.PubMsg{ClientID: "me", Guid: "g", Subject: channel})
	}
	for _, request := range requests {
		var ack pb.PubAck
		c.call(c.PubPrefix+".foo", request, &ack)
		expectText(t, ack.Error, "stan: invalid publish request")
		if m, ok := request.(*pb.PubMsg); ok {
			expectText(t, ack.Guid, m.Guid)
		}
	}
}

func TestReplyFieldIsKept(t *testing.T) {
	f := start(t)
	r := f.subscribe(f.connect("reader"), "foo", "")
	c := f.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb"})
	c.call(c.PubPrefix+".foo", &pb.PubMsg{ClientID: "me", Guid: "g", Subject: "foo", Reply: "answer.here", Data: []byte("1")}, new(pb.PubAck))
	expectText(t, r.expect("1")[0].Reply, "answer.here")
}

func TestChannelsAreApartFromCoreSubjects(t *testing.T) {
	f := start(t)
	c, nc := f.connect("me"), f.core()
	core, err := nc.SubscribeSync("foo")
	check(t, err)
	r := f.subscribe(c, "foo", "")
	check(t, nc.Flush())

	f.publish(c, "foo", 1, 1)
	check(t, nc.Publish("foo", []byte("core")))
	m, err := core.NextMsg(patience)
	check(t, err)
	expectText(t, string(m.Data), "core")
	f.publish(c, "foo", 2, 2)
	r.expect("1", "2")
}

// The window holds more than a connection may have pending, so the feed has to wait for the socket.
func TestLargeWindowDoesNotOverflowTheConnection(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c := f.connect("me")
	const count = 100
	body := bytes.Repeat([]byte("x"), 1_000_000)
	for range count {
		check(t, c.Publish("foo", body))
	}
	r := f.subscribe(c, "foo", "", stango.DeliverAllAvailable())
	for seq := range uint64(count) {
		if m := receive(t, r.messages); m.Sequence != seq+1 || !bytes.Equal(m.Data, body) {
			t.Fatalf("got message %d of %d bytes, want message %d", m.Sequence, len(m.Data), seq+1)
		}
	}
	if n := c.NatsConn().Stats().Reconnects; n > 0 {
		t.Errorf("%d reconnects", n)
	}
}

func TestDefaultLimitsSpareOnlyDurables(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c := f.connect("me")
	check(t, f.subscribe(c, "foo", "", stango.DurableName("d")).Close())
	f.subscribe(c, "foo", "", stango.MaxInflight(1))
	topic := f.broker.Topic("_STAN_foo")
	if c := topic.Config(); c.Origin != broker.Channel || c.MaxMessages != 1_000_000 || c.MaxBytes != 1_024_000_000 || c.MaxAge != 0 {
		t.Fatalf("got %+v", c)
	}
	// The default count is too high to reach here.
	check(t, f.broker.UpdateTopic(topic, func(c *broker.TopicConfig) error { c.MaxMessages = 2; return nil }))

	f.publish(c, "foo", 1, 4)
	r := f.subscribe(c, "foo", "", stango.DurableName("d"))
	r.ack(r.expect("1", "2", "3", "4")...)
	f.publish(c, "foo", 5, 5)
	f.subscribe(c, "foo", "", stango.DeliverAllAvailable()).expect("4", "5")
}

func TestChosenLimitsAreExactAndReachOldChannels(t *testing.T) {
	f := startTribus(t, stan.Options{Limits: stan.Limits{MaxMessages: new(uint64(3))}})
	c := f.connect("me")
	check(t, f.subscribe(c, "foo", "", stango.DurableName("d")).Close())
	f.publish(c, "foo", 1, 5)
	f.subscribe(c, "foo", "", stango.DurableName("d")).expect("3", "4", "5")

	f.options.Limits.MaxMessages = new(uint64(1))
	f.losePower(c)
	f.subscribe(c, "foo", "", stango.StartAtSequence(2)).expect("5")
}

func TestDeletedChannelIsMadeAgain(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c := f.connect("me")
	old := f.subscribe(c, "foo", "q")
	f.publish(c, "foo", 1, 1)
	old.expect("1")
	check(t, f.broker.DeleteTopic(f.broker.Topic("_STAN_foo")))

	f.publish(c, "foo", 1, 2)
	r := f.subscribe(c, "foo", "q", stango.DeliverAllAvailable())
	check(t, old.Unsubscribe())
	r.expect("1", "2")
}

func TestFullDiskRefusesPublishesButNotSubscribers(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c := f.connect("me")
	f.publish(c, "foo", 1, 1)
	f.disk.SetCapacity(8 << 20)
	var err error
	eventually(t, "a publish is refused", func() bool { err = c.Publish("foo", nil); return err != nil })
	if !strings.Contains(err.Error(), "disk is full") {
		t.Errorf("got %v", err)
	}

	late := f.connect("late")
	f.subscribe(late, "foo", "", stango.DeliverAllAvailable()).expect("1")
	check(t, late.Close())
}

func TestMakingAChannelHoldsUpNoCoreMessage(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c := f.connect("me")
	onlooker := f.core()
	seen, err := onlooker.SubscribeSync("_STAN.pub.>")
	check(t, err)
	check(t, onlooker.Flush())

	stuck := make(chan struct{})
	defer close(stuck)
	f.broker.NewBatch().Submit(func() { <-stuck })
	_, err = c.PublishAsync("new", nil, nil)
	check(t, err)
	_, err = seen.NextMsg(patience)
	check(t, err)
}
