package stan_test

import (
	"testing"
	"time"

	stango "github.com/nats-io/stan.go"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan"
)

func TestClientsAndSubscriptionsOutliveAPowerLoss(t *testing.T) {
	f := startTribus(t, stan.Options{DuplicateTimeout: patience})
	c, durable := f.connect("me"), stango.DurableName("d")
	readers := []*reader{
		f.subscribe(c, "foo", ""), f.subscribe(c, "foo", "", durable), f.subscribe(c, "foo", "q"), f.subscribe(c, "foo", "q", durable),
	}
	f.publish(c, "foo", 1, 2)
	var unacked []*stango.Msg
	for _, r := range readers {
		messages := r.expect("1", "2")
		r.ack(messages[0])
		unacked = append(unacked, messages[1])
	}
	// Its ack covers the acks before it.
	f.publish(c, "other", 1, 1)

	f.losePower(c)
	_, err := f.tryConnect("me")
	expectError(t, err, "stan: clientID already registered")
	f.publish(c, "foo", 3, 3)
	for i, r := range readers {
		r.expect("3")
		r.ack(unacked[i])
		check(t, r.Close())
	}
	f.subscribe(c, "foo", "", durable).expect("3+1")
	f.subscribe(c, "foo", "q", durable).expect("3+1")
}

func TestUnackedMessageComesAgainAfterAPowerLoss(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c := f.connect("me")
	r := f.subscribe(c, "foo", "", stango.AckWait(time.Second))
	f.publish(c, "foo", 1, 1)
	r.expect("1")
	f.publish(c, "other", 1, 1)

	f.losePower(c)
	if m := receive(t, r.messages); m.Sequence != 1 || !m.Redelivered {
		t.Errorf("got %+v", m.MsgProto)
	}
}

func TestWhatHasEndedStaysEnded(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c, gone := f.connect("me"), f.connect("gone")
	f.subscribe(gone, "foo", "")
	f.subscribe(gone, "foo", "q")
	check(t, gone.Close())
	check(t, f.subscribe(c, "foo", "", stango.DurableName("erased")).Unsubscribe())
	check(t, f.subscribe(c, "foo", "", stango.DurableName("closed")).Close())

	f.losePower(c)
	if groups := f.broker.Topic("_STAN_foo").Groups("stan"); len(groups) != 1 {
		t.Errorf("%d groups, want only the closed durable", len(groups))
	}
	if n := f.broker.Topic("_STAN.registry").State().Messages; n != 1 {
		t.Errorf("%d registrations, want only one client", n)
	}
	f.publish(c, "foo", 1, 1)
	f.subscribe(c, "foo", "", stango.DurableName("closed")).expect("1")
}

// A crash can come between the change to a group and the change to its registration.
func TestHalfMadeSubscriptionsAreClearedAway(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c := f.connect("me")
	f.subscribe(c, "foo", "")
	topic := f.broker.Topic("_STAN_foo")
	check(t, topic.Groups("stan")[0].Delete())
	_, err := topic.CreateGroup(broker.GroupConfig{Name: broker.GroupName{Door: "stan", Name: "queue:q"}, Transient: true}, broker.Start{})
	check(t, err)

	f.losePower(c)
	groups, registrations := f.broker.Topic("_STAN_foo").State().Groups, f.broker.Topic("_STAN.registry").State().Messages
	if groups != 0 || registrations != 1 {
		t.Errorf("%d groups and %d registrations, want none and one client", groups, registrations)
	}
}

// Both subscriptions are registered, under one durable's name.
func TestDurableTakenAgainAfterItsChannelWasDeleted(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c, durable := f.connect("me"), stango.DurableName("d")
	f.subscribe(c, "foo", "", durable)
	check(t, f.broker.DeleteTopic(f.broker.Topic("_STAN_foo")))
	r := f.subscribe(c, "foo", "", durable)

	f.losePower(c)
	f.publish(c, "foo", 1, 1)
	r.expect("1")
	check(t, c.Close())
}
