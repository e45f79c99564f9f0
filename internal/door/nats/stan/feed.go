package stan

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
)

// retryDelay is the pause after a feed has failed to read or to write.
const retryDelay = time.Second

// feed sends a group's messages to its members. It has a goroutine only while there is work.
type feed struct {
	tenure  *tenure
	channel *channel
	group   *broker.Group
	// shares is nil unless this is a queue group.
	shares *shares
	// pokes counts the reasons for another round, and is zero while no goroutine is running.
	pokes atomic.Int64
	// poke has the feed look for work. It never blocks.
	poke func()

	turn sync.Mutex // is held for a round, and guards the rest
	// members changes with the channel's mutex held too, so either is enough to read it.
	members []*subscription
	// available holds the members that this round may send to.
	available []*subscription
	// waits cancels what the last round left waiting to poke.
	waits []func()
}

// feedOf returns a group's feed, which it makes if need be. It needs the channel's mutex held.
func (t *tenure) feedOf(ch *channel, group *broker.Group, queue bool) *feed {
	name := group.Config().Name.Name
	if f := ch.feeds[name]; f != nil {
		return f
	}
	f := &feed{tenure: t, channel: ch, group: group}
	if queue {
		f.shares = &shares{holders: map[broker.Seq]*subscription{}}
	}
	f.poke = func() {
		if f.pokes.Add(1) == 1 && t.beginTask() {
			go f.run()
		}
	}
	ch.feeds[name] = f
	return f
}

func (f *feed) add(sub *subscription) {
	sub.feed, sub.inbox = f, []byte(sub.Inbox)
	sub.unwatch = f.tenure.options.Router.WatchInterest(sub.Inbox, f.poke)
	f.turn.Lock()
	defer f.turn.Unlock()
	f.members = append(f.members, sub)
}

// remove returns once nothing more can be sent to sub. The members that remain need a poke.
func (f *feed) remove(sub *subscription) {
	sub.active.Store(false)
	sub.unwatch()
	f.turn.Lock()
	defer f.turn.Unlock()
	f.members = slices.DeleteFunc(f.members, func(member *subscription) bool { return member == sub })
	f.available = nil
	f.stopWaiting()
}

// handOver makes due at once what a member that has left a queue group did not ack.
func (f *feed) handOver(leaver *subscription) error {
	defer f.poke()
	batch := f.tenure.options.Broker.NewBatch()
	f.shares.forget(func(seq broker.Seq, holder *subscription) bool {
		if holder == leaver {
			batch.Nak(f.group, seq, 0)
		}
		return holder == leaver
	})
	return batch.Commit()
}

func (f *feed) run() {
	defer f.tenure.tasks.Done()
	for !f.tenure.isClosed() {
		seen := f.pokes.Load()
		f.round()
		if f.pokes.CompareAndSwap(seen, 0) {
			return
		}
	}
}

// round sends what it can, and arranges for a poke when there may be more.
func (f *feed) round() {
	f.turn.Lock()
	defer f.turn.Unlock()
	f.stopWaiting()
	if !f.tenure.current() {
		return
	}
	if f.findAvailable(); len(f.available) == 0 {
		return
	}
	err := f.tune()
	if err == nil {
		err = f.deliver()
	}
	switch logger := f.tenure.options.Logger; {
	case err == nil:
		f.waits = append(f.waits, f.group.Notify(f.poke))
	case f.group.Deleted():
		logger.Warn("a NATS Streaming channel was deleted; its subscribers get nothing until they subscribe again", "channel", f.channel.name)
	case !errors.Is(err, broker.ErrClosed) && f.tenure.current():
		logger.Error("cannot deliver from a NATS Streaming channel", "channel", f.channel.name, "error", err)
		retry := time.AfterFunc(retryDelay, f.poke)
		f.waits = append(f.waits, func() { retry.Stop() })
	}
}

func (f *feed) stopWaiting() {
	for _, stop := range f.waits {
		stop()
	}
	clear(f.waits)
	f.waits = f.waits[:0]
}

// findAvailable leaves out the members that are disconnected or far behind in reading, and those that
// miss heartbeats unless all do.
func (f *feed) findAvailable() {
	routes := f.tenure.options.Router
	out := routes.NewPublisher()
	defer out.Flush()
	f.available = f.available[:0]
	for _, member := range f.members {
		switch {
		case !member.active.Load() || !routes.HasInterest(member.inbox):
		case out.Congested(member.inbox):
			f.waits = append(f.waits, routes.NotifyRoom(member.inbox, f.poke))
		default:
			f.available = append(f.available, member)
		}
	}
	suspect := func(member *subscription) bool { return member.client.missedHeartbeats.Load() > 0 }
	if slices.ContainsFunc(f.available, func(member *subscription) bool { return !suspect(member) }) {
		f.available = slices.DeleteFunc(f.available, suspect)
	}
}

// tune sets the group's window to what its members can have in flight between them, and its leases
// to the longest ack wait among them.
func (f *feed) tune() error {
	var window int
	var ackWait time.Duration
	for _, member := range f.available {
		window, ackWait = min(window+member.MaxInFlight, broker.MaxInFlight), max(ackWait, member.AckWait)
	}
	if len(f.available) < len(f.members) {
		// What an absent member still holds must not use up the room of the others.
		window += f.shares.heldOutside(f.available)
	}
	config := *f.group.Config()
	if config.MaxInFlight == window && config.AckWait == ackWait {
		return nil
	}
	config.MaxInFlight, config.AckWait = window, ackWait
	return f.group.Update(config)
}
