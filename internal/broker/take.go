package broker

import (
	"sort"

	"example.com/tribus/internal/store/varint"
)

// Delivery is a message that a group hands out.
type Delivery struct {
	*Record
	// Attempt counts this message's deliveries, and Number all of the group's, both from 1.
	Attempt int
	Number  uint64
	// Remaining is how many messages have yet to be handed out for the first time, after this one.
	Remaining uint64
}

// Take hands out up to limit messages, those that are due again first, and returns how many. It does
// not wait for messages, though it may for the disk.
//
// visit gets each delivery, which is valid during the call, and must not use the group. If it returns
// false, that message stays as it was and Take ends. Answers reach the broker faster if the messages
// are sent on only after Take has returned.
//
// A repeated or ordered delivery is committed before it is visited. Other first deliveries are
// journaled a moment later, so a crash may leave an attempt uncounted.
//
// On a node that does not lead the topic, the leader takes for it, and what visit declines is handed back.
func (g *Group) Take(limit int, visit func(*Delivery) bool) (int, error) {
	return g.take(limit, visit, true)
}

// TakeHere is Take for a caller that delivers only on the leader. Elsewhere it fails with ErrUnavailable.
func (g *Group) TakeHere(limit int, visit func(*Delivery) bool) (int, error) {
	return g.take(limit, visit, false)
}

func (g *Group) take(limit int, visit func(*Delivery) bool, anywhere bool) (int, error) {
	g.taking.Lock()
	defer g.taking.Unlock()
	if limit <= 0 {
		return 0, nil
	}
	if g.naksInFlight.Load() > 0 {
		g.topic.broker.Sync()
	}
	switch {
	case g.topic.Leads():
		return g.takeAsLeader(limit, visit)
	case anywhere:
		return g.takeFromLeader(limit, visit)
	}
	return 0, ErrUnavailable
}

// takeAsLeader needs taking held. It hands out nothing more once the node has ceased to lead.
func (g *Group) takeAsLeader(limit int, visit func(*Delivery) bool) (int, error) {
	defer g.cursor.Release()
	taken, declined, err := g.takeDue(limit, visit)
	if err != nil || declined || taken == limit || g.Config().ordered() {
		return taken, err
	}
	fresh, err := g.takeFresh(limit-taken, visit)
	return taken + fresh, err
}

// run is consecutive sequences.
type run struct {
	first  Seq
	length uint64
}

func (r run) end() Seq { return r.first + Seq(r.length) }

// handout is the messages that one Take got from the topic.
type handout struct {
	runs        []run
	count       int
	firstNumber uint64
	basis       basis
}

func (h *handout) add(seq Seq) {
	if n := len(h.runs); n > 0 && h.runs[n-1].end() == seq {
		h.runs[n-1].length++
	} else {
		h.runs = append(h.runs, run{seq, 1})
	}
	h.count++
}

func (h *handout) has(seq Seq) bool {
	i := sort.Search(len(h.runs), func(i int) bool { return h.runs[i].end() > seq })
	return i < len(h.runs) && h.runs[i].first <= seq
}

func (g *Group) takeFresh(limit int, visit func(*Delivery) bool) (int, error) {
	handed, err := g.advance(limit, visit)
	if handed.count == 0 {
		return 0, err
	}

	// Whatever a consumer says of these messages is submitted later, and so is applied later.
	batch := g.topic.broker.NewBatch()
	p := batch.beginDecision(g, opLeased, handed.basis)
	p.data = varint.AppendAll(p.data, uint64(now()), handed.firstNumber, uint64(len(handed.runs)))
	for _, r := range handed.runs {
		p.data = varint.AppendAll(p.data, uint64(r.first), r.length)
	}
	batch.SubmitLazily(nil)
	return handed.count, err
}

// advance visits the messages that the group has yet to take from its topic, as far as it has room,
// and moves dispatch past those that visit accepts.
func (g *Group) advance(limit int, visit func(*Delivery) bool) (h handout, err error) {
	if err := g.lockCounted(); err != nil {
		return h, err
	}
	s, d := g.topic.shard, &g.dispatch
	remaining := g.remaining() - uint64(g.leases.parked)
	limit = int(min(uint64(max(min(limit, g.room()), 0)), remaining))
	if h.basis = g.basis(); limit == 0 || h.basis.term == 0 {
		s.mu.Unlock()
		return h, nil
	}
	last := g.topic.log.Summary().Last
	h.firstNumber = d.deliveries + 1
	if d.cursorEpoch != d.epoch {
		d.cursorEpoch = d.epoch
		g.cursor.Seek(d.next)
	}
	g.cursor.Seek(max(g.cursor.Position(), d.next, d.nothingBelow))
	d.reading = true
	g.deliveredThrough.Store(uint64(last))
	messages := g.selection(&g.cursor, last)
	s.mu.Unlock()

	delivery := &Delivery{Attempt: 1, Number: h.firstNumber, Remaining: remaining - 1}
	for h.count < limit {
		if delivery.Record, err = messages.peek(); delivery.Record == nil || !visit(delivery) {
			break
		}
		h.add(delivery.Seq)
		g.cursor.Advance()
		delivery.Number++
		delivery.Remaining--
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if g.basis() != h.basis {
		return h, err
	}
	if h.count > 0 {
		d.next = h.runs[len(h.runs)-1].end()
	}
	if !g.Config().ordered() {
		d.deliveries += uint64(h.count)
	}
	d.remaining -= int64(h.count)
	for _, seq := range d.removed {
		if !h.has(seq) {
			d.remaining--
		}
	}
	d.reading, d.removed = false, nil
	g.deliveredThrough.Store(uint64(max(d.next-1, d.recovered)))
	return h, err
}

// beginDecision starts a command that is void unless its basis still holds when it is applied.
func (b *Batch) beginDecision(g *Group, op opcode, on basis) *part {
	p := b.beginForGroup(g, op)
	p.data, p.term = varint.Append(p.data, on.generation), on.term
	return p
}

// decided ends the reading of such a command, and reports whether it holds.
func (a *applier) decided(g *Group, generation uint64) bool {
	return a.resultForGroup(g) != nil && g.generation == generation
}
