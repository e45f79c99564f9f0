// Package checkback shares a broker's one Listener.Undecided among all who hold
// transactions in it: the RocketMQ door, and each transactional producer of a binder.
package checkback

import (
	"slices"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
)

// longestSearch is the longest wait between looks for a party that is away.
const longestSearch = 30 * time.Second

// A Party answers for some undecided messages. Neither function may block.
type Party struct {
	// AnswersFor reports whether a message is one of them.
	AnswersFor func(h *broker.Held) bool
	// Ask is broker.Listener.Undecided for those.
	Ask func(t *broker.Topic, h *broker.Held, asks int, then *broker.Batch) (wait time.Duration, asked bool)

	// lastResort is asked, with no AnswersFor, when no other party answers.
	lastResort bool
}

// A desk is one broker's parties. It exists while there are any.
type desk struct {
	parties       []*Party // replaced, never changed
	stopListening func()
}

var (
	mu    sync.Mutex // guards desks and their parties
	desks = make(map[*broker.Broker]*desk)
)

// Join has a party asked until it leaves, which it does once. A call that is under
// way may still come after that.
func Join(b *broker.Broker, p Party) (leave func()) {
	mu.Lock()
	defer mu.Unlock()
	d := desks[b]
	if d == nil {
		d = new(desk)
		d.stopListening = b.Listen(broker.Listener{Undecided: d.ask})
		desks[b] = d
	}
	d.parties = append(slices.Clip(d.parties), &p)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		d.parties = slices.DeleteFunc(slices.Clone(d.parties), func(other *Party) bool { return other == &p })
		if len(d.parties) == 0 && desks[b] == d {
			d.stopListening()
			delete(desks, b)
		}
	}
}

func (d *desk) ask(t *broker.Topic, h *broker.Held, asks int, then *broker.Batch) (wait time.Duration, asked bool) {
	if p := d.choose(h, asks); p != nil {
		return p.Ask(t, h, asks, then)
	}
	return WhileAway(h, longestSearch), false
}

// choose returns nil if there is nobody to ask.
func (d *desk) choose(h *broker.Held, asks int) (chosen *Party) {
	mu.Lock()
	all := d.parties
	mu.Unlock()
	var parties []*Party
	for _, p := range all {
		if p.lastResort {
			chosen = p
		} else if p.AnswersFor(h) {
			parties = append(parties, p)
		}
	}
	if len(parties) == 0 {
		return chosen
	}
	// Each question goes to the next, in case one is connected but stuck.
	return parties[(int(h.Seq)+asks)%len(parties)]
}

// WhileAway returns how long a message waits when there is nobody to ask. A producer
// that is restarting is asked soon, and one that is gone costs little.
func WhileAway(h *broker.Held, limit time.Duration) time.Duration {
	return min(max(time.Since(time.Unix(0, h.Until))/4, time.Second), limit)
}
