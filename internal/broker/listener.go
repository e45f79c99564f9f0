package broker

import (
	"slices"
	"sync"
	"time"
)

// Listener hears of what no command of its own caused. Any field may be nil. Except for Woken and
// Undecided, each runs before the batch that caused it is done, under the same rules as Submit's done.
// In a cluster the three that tell of a change are called on every node, and the rest on the leader.
type Listener struct {
	// TopicChanged is told of a topic that was created, updated or deleted.
	TopicChanged func(*Topic)
	// GroupChanged is told of a group with leases that was created, updated, reset or deleted.
	GroupChanged func(*Group)
	// LeaderChanged is told that some shard has another leader, or none.
	LeaderChanged func()
	// Stored is told of new messages that did not come through NATS, and of all new messages in a
	// topic whose config says Announce. They are valid during the call.
	Stored func([]Stored)
	// GaveUp is told of a message that has used up its attempts.
	GaveUp func(g *Group, seq Seq, attempts int)
	// Woken is told of a message whose AppendOptions.WakeAt has come, if it is still there. What it
	// adds to the batch for that topic takes effect once, together with the end of the timer. It
	// returns when to be woken again, or the zero time.
	Woken func(t *Topic, r *Record, then *Batch) (again time.Time)
	// Undecided is told of a message that is held UntilDecided and past its time, and of how often it
	// has asked for a verdict, which counts up to 255. It may add a verdict to the batch, and must not
	// block. It returns how long to wait before the next call, and whether it has asked once more.
	Undecided func(t *Topic, h *Held, asks int, then *Batch) (wait time.Duration, asked bool)
}

// Stored is a message that has just committed.
type Stored struct {
	Topic *Topic
	Record
	// PreviousOnSubject is the sequence of the last message before it with the same subject, or zero.
	PreviousOnSubject Seq
}

// listeners is a list that is replaced, never changed.
type listeners struct {
	mu   sync.Mutex
	list []*Listener
}

func (ls *listeners) all() []*Listener {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.list
}

func (ls *listeners) edit(change func([]*Listener) []*Listener) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.list = change(slices.Clone(ls.list))
}

// Listen adds a listener. Only one may have a Woken, and one an Undecided. A call that is under way may still come after stop.
func (b *Broker) Listen(l Listener) (stop func()) {
	b.listeners.edit(func(list []*Listener) []*Listener { return append(list, &l) })
	return func() {
		b.listeners.edit(func(list []*Listener) []*Listener {
			return slices.DeleteFunc(list, func(other *Listener) bool { return other == &l })
		})
	}
}

// effects is what a round has to tell others, once no shard is locked.
type effects struct {
	leaderChanged bool
	topics        []*Topic
	groups        []*Group
	stored        []Stored
	gaveUp        []givenUp
	woken         []func()
}

type givenUp struct {
	group    *Group
	seq      Seq
	attempts int
}

func (e *effects) announce(b *Broker) {
	for _, l := range b.listeners.all() {
		for _, t := range e.topics {
			if l.TopicChanged != nil {
				l.TopicChanged(t)
			}
		}
		for _, g := range e.groups {
			if l.GroupChanged != nil {
				l.GroupChanged(g)
			}
		}
		if e.leaderChanged && l.LeaderChanged != nil {
			l.LeaderChanged()
		}
		if len(e.stored) > 0 && l.Stored != nil {
			l.Stored(e.stored)
		}
		for _, g := range e.gaveUp {
			if l.GaveUp != nil {
				l.GaveUp(g.group, g.seq, g.attempts)
			}
		}
	}
	clear(e.stored)
	*e = effects{stored: e.stored[:0], woken: e.woken}
}

func (e *effects) wake() {
	for _, wake := range e.woken {
		wake()
	}
	clear(e.woken)
	e.woken = e.woken[:0]
}
