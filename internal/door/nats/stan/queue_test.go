package stan_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	stango "github.com/nats-io/stan.go"
	"github.com/nats-io/stan.go/pb"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan"
)

func TestQueueDeliversEachMessageOnce(t *testing.T) {
	f := start(t)
	const count = 3000
	seen := make(chan uint64, 2*count)
	for i := range 3 {
		_, err := f.connect("member"+strconv.Itoa(i)).QueueSubscribe("foo", "q", func(m *stango.Msg) { seen <- m.Sequence },
			stango.MaxInflight(1+20*i), stango.AckWait(time.Hour))
		check(t, err)
	}
	f.publish(f.connect("writer"), "foo", 1, count)
	once := map[uint64]bool{}
	for range count {
		once[receive(t, seen)] = true
	}
	if len(once) != count {
		t.Errorf("%d different messages, want %d", len(once), count)
	}
}

func TestQueueMemberHasItsOwnMaxInflight(t *testing.T) {
	f := start(t)
	c := f.connect("me")
	f.publish(c, "foo", 1, 9)
	small := f.subscribe(c, "foo", "q", stango.DeliverAllAvailable(), stango.MaxInflight(1))
	first := small.expect("1")
	// A later member's start position does not count.
	large := f.subscribe(c, "foo", "q", stango.StartWithLastReceived(), stango.MaxInflight(3))
	large.ack(large.expect("2", "3", "4")[1])
	large.expect("5")
	small.ack(first...)
	small.expect("6")
}

func TestQueuePrefersTheMemberWithFewestUnacked(t *testing.T) {
	f := start(t)
	c := f.connect("me")
	busy := f.subscribe(c, "foo", "q")
	f.publish(c, "foo", 1, 3)
	busy.expect("1", "2", "3")
	idle := f.subscribe(c, "foo", "q")
	// This answer comes after the member has started.
	f.subscribe(c, "other", "")
	f.publish(c, "foo", 4, 6)
	idle.expect("4", "5", "6")
}

func TestLeaversMessagesGoToTheOthers(t *testing.T) {
	f := start(t)
	a, b := f.connect("a"), f.connect("b")
	leaver := f.subscribe(a, "foo", "q")
	f.publish(a, "foo", 1, 3)
	leaver.ack(leaver.expect("1", "2", "3")[1])
	heir := f.subscribe(b, "foo", "q", stango.MaxInflight(1))
	check(t, a.Close())
	heir.expect("1+1", "3+1")
}

func TestOverdueMessageGoesToAnotherMember(t *testing.T) {
	f := start(t)
	c := f.connect("me")
	patient := f.subscribe(c, "foo", "q", stango.MaxInflight(1))
	f.publish(c, "foo", 1, 2)
	first := patient.expect("1")
	// Each member has an ack wait of its own.
	stuck := f.subscribe(c, "foo", "q", stango.MaxInflight(1), stango.AckWait(time.Second))
	stuck.expect("2")
	patient.ack(first...)
	if m := receive(t, patient.messages); m.Sequence != 2 || !m.Redelivered {
		t.Errorf("got %+v", m.MsgProto)
	}
}

func TestQueueEndsWithItsLastMember(t *testing.T) {
	f := start(t)
	c := f.connect("me")
	r := f.subscribe(c, "foo", "q")
	f.publish(c, "foo", 1, 1)
	r.expect("1")
	check(t, r.Close())
	f.publish(c, "foo", 2, 2)
	r = f.subscribe(c, "foo", "q")
	f.publish(c, "foo", 3, 3)
	r.expect("3")
}

func TestDurableQueueIsSharedByClientsAndApartFromThePlainOne(t *testing.T) {
	f := start(t)
	a, b, durable := f.connect("a"), f.connect("b"), stango.DurableName("d")
	plain, first := f.subscribe(a, "foo", "q"), f.subscribe(a, "foo", "q", durable)
	f.publish(a, "foo", 1, 1)
	plain.expect("1")
	first.expect("1")

	// Only the last member's unsubscribe erases the group.
	second := f.subscribe(b, "foo", "q", durable)
	check(t, first.Unsubscribe())
	second.expect("1+1")
	check(t, second.Close())
	f.subscribe(a, "foo", "q", durable).expect("1+2")
}

func TestDisconnectedMemberIsPassedOver(t *testing.T) {
	f := startTribus(t, stan.Options{})
	crashing, c := f.connect("crashing"), f.connect("me")
	lost := f.subscribe(crashing, "foo", "q", stango.MaxInflight(5))
	f.publish(c, "foo", 1, 2)
	lost.expect("1", "2")
	r := f.subscribe(c, "foo", "q", stango.MaxInflight(1))
	crashing.NatsConn().Close()
	// The group has room for what the absent member holds, and for one more.
	group := f.broker.Topic("_STAN_foo").Groups("stan")[0]
	eventually(t, "the window shrinks", func() bool { return group.Config().MaxInFlight == 3 })

	f.publish(c, "foo", 3, 9)
	for n := 3; n <= 9; n++ {
		r.ack(r.expect(strconv.Itoa(n))...)
	}
}

func TestMemberThatMissesHeartbeatsIsPassedOver(t *testing.T) {
	f := startTribus(t, stan.Options{HeartbeatInterval: time.Millisecond, HeartbeatTimeout: patience, MaxMissedHeartbeats: 1 << 30})
	deaf := f.connectRaw(&pb.ConnectRequest{ClientID: "deaf", HeartbeatInbox: "nobody.listens"})
	inbox := make(chan *natsgo.Msg, 10)
	_, err := deaf.nc.ChanSubscribe("in", inbox)
	check(t, err)
	deaf.call(deaf.SubRequests, &pb.SubscriptionRequest{
		ClientID: "deaf", Subject: "foo", QGroup: "q", Inbox: "in", MaxInFlight: 100, AckWaitInSecs: 3600,
	}, new(pb.SubscriptionResponse))

	// Alone, it is better than nobody.
	c := f.connect("me")
	f.publish(c, "foo", 1, 1)
	receive(t, inbox)

	r := f.subscribe(c, "foo", "q", stango.MaxInflight(5))
	group := f.broker.Topic("_STAN_foo").Groups("stan")[0]
	eventually(t, "the window shrinks", func() bool { return group.Config().MaxInFlight == 6 })
	f.publish(c, "foo", 2, 5)
	r.expect("2", "3", "4", "5")
}

func TestRemovedMessageFreesItsMember(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c := f.connect("me")
	r := f.subscribe(c, "foo", "q", stango.MaxInflight(1))
	f.publish(c, "foo", 1, 3)
	r.expect("1")
	batch := f.broker.NewBatch()
	batch.Purge(f.broker.Topic("_STAN_foo"), broker.Purge{Below: 2})
	check(t, batch.Commit())
	r.ack(r.expect("2")...)
	r.expect("3")
}

// The ack wait is too long to help, so every hand-over has to work by itself.
func TestDurableQueueLosesNothingAsMembersComeAndGo(t *testing.T) {
	f := startTribus(t, stan.Options{})
	const count = 2000
	durable := stango.DurableName("d")
	writer := f.connect("writer")
	check(t, f.subscribe(writer, "foo", "q", durable).Close())

	var acked [count]atomic.Bool
	var left atomic.Int32
	left.Store(count)
	ctx, stop := context.WithTimeout(t.Context(), patience)
	var members sync.WaitGroup
	defer members.Wait()
	defer stop()
	for i := range 4 {
		c := f.connect("member" + strconv.Itoa(i))
		members.Go(func() {
			for ctx.Err() == nil {
				messages := make(chan *stango.Msg, 2*count)
				sub, err := c.QueueSubscribe("foo", "q", func(m *stango.Msg) { messages <- m },
					durable, stango.SetManualAckMode(), stango.AckWait(time.Hour), stango.MaxInflight(1+5*i))
				for n := 0; n < 20 && err == nil && ctx.Err() == nil; n++ {
					select {
					case m := <-messages:
						if err = m.Ack(); !acked[m.Sequence-1].Swap(true) && left.Add(-1) == 0 {
							stop()
						}
					case <-ctx.Done():
					}
				}
				if err != nil || sub.Close() != nil {
					t.Errorf("member %d failed: %v", i, err)
					stop()
				}
			}
		})
	}
	f.publish(writer, "foo", 1, count)
	members.Wait()
	if n := left.Load(); n > 0 {
		t.Fatalf("%d messages were never delivered", n)
	}
	f.publish(writer, "foo", count+1, count+1)
	f.subscribe(writer, "foo", "q", durable).expect(strconv.Itoa(count + 1))
}
