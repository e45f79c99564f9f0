package broker

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/anishathalye/porcupine"

	"example.com/tribus/internal/message"
)

// simHistory is what the clients were told.
type simHistory struct {
	// clock orders events that the fake clock cannot tell apart.
	clock atomic.Int64

	mu         sync.Mutex
	publishes  map[string]Result
	deliveries []delivery
	// These have when each first happened.
	ackSent, ackConfirmed map[groupSeq]int64
	registers             []registerOp
	held                  []*heldMessage
}

type groupSeq struct {
	group GroupName
	seq   Seq
}

type delivery struct {
	group         GroupName
	seq           Seq
	key, body     string
	takeBegan, at int64
}

// registerOp is a read if it has no value.
type registerOp struct {
	key, value       string
	expects          Expected
	result           Result
	called, returned int64
}

type heldMessage struct {
	body                     string
	options                  AppendOptions
	result, commit, rollback Result
}

func (h *simHistory) tick() int64 { return h.clock.Add(1) }

func (h *simHistory) add(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func (h *simHistory) published(body string, r Result) {
	h.add(func() {
		if h.publishes == nil {
			h.publishes = map[string]Result{}
		}
		h.publishes[body] = r
	})
}

func (h *simHistory) delivered(d delivery) { h.add(func() { h.deliveries = append(h.deliveries, d) }) }

func (h *simHistory) note(events *map[groupSeq]int64, of groupSeq) {
	h.add(func() {
		if *events == nil {
			*events = map[groupSeq]int64{}
		}
		if (*events)[of] == 0 {
			(*events)[of] = h.tick()
		}
	})
}

func unknown(r Result) bool { return errors.Is(r.Err, ErrOutcomeUnknown) }

// check has the healed cluster finish its work, and compares the nodes with each other and the history.
func (s *simulation) check() {
	var final map[string][]Record
	if !s.await("the nodes to finish, and to agree", func() (err error) {
		if err = s.settled(); err == nil {
			final, err = s.finish()
		}
		return err
	}) {
		return
	}
	s.checkLedger(final[ledgerTopic])
	s.checkDeliveries(final[ledgerTopic])
	s.checkRegisters(final[registerTopic])
	s.checkHeld(final[heldTopic])
}

// finish returns the topics' messages, once every node takes writes and nothing is left to do.
func (s *simulation) finish() (map[string][]Record, error) {
	var processes []*process
	for _, n := range s.members() {
		if !n.leaving.Load() {
			processes = append(processes, n.running())
		}
	}
	for _, p := range processes {
		if err := errors.Join(p.broker.Refresh(nil), declareTopics(p.broker)); err != nil {
			return nil, err
		}
		if err := p.commit(func(batch *Batch) { batch.CommitOffset(p.broker.Topic(ledgerTopic), anyOrder, 0, 0) }).Err; err != nil {
			return nil, err
		}
		for _, name := range []GroupName{anyOrder, keyOrder} {
			s.consume(p, name, 1000, func() int { return 3 })
		}
	}
	b := processes[0].broker
	if err := errors.Join(b.Refresh(nil), s.drained(b)); err != nil {
		return nil, err
	}
	if err := s.compare(processes); err != nil {
		return nil, err
	}
	final := map[string][]Record{}
	captured := map[string]string{}
	for _, t := range b.Topics() {
		for _, subject := range t.Config().Subjects {
			if cl, _ := b.claimOf(t.id); captured[subject] != "" || !slices.Contains(cl.Subjects, subject) {
				s.failf("%s is captured by %s, whose claim is %v, and by %q", subject, t.Name(), cl, captured[subject])
			}
			captured[subject] = t.Name()
		}
		if err := t.Read(0, func(r *Record) bool {
			copied := Record{Seq: r.Seq, Time: r.Time, Message: message.Message{Subject: slices.Clone(r.Subject), Body: slices.Clone(r.Body)}}
			final[t.Name()] = append(final[t.Name()], copied)
			return true
		}); err != nil {
			return nil, err
		}
	}
	return final, nil
}

func (s *simulation) drained(b *Broker) error {
	for _, g := range b.Topic(ledgerTopic).Groups("test") {
		if state, err := g.State(); err != nil || state.InFlight > 0 || state.Remaining > 0 {
			return fmt.Errorf("group %s is at %+v (%w)", g.name.Name, state, err)
		}
	}
	for _, m := range s.history.held {
		if m.result.Err == nil && m.options.Hold == UntilDue && b.Topic(heldTopic).held.Has(m.result.Held) {
			return fmt.Errorf("%s is still held", m.body)
		}
	}
	if stray := b.strayClaims(); len(stray) > 0 {
		return fmt.Errorf("claims %v have no such topic", stray)
	}
	return nil
}

// compare fails the run if two nodes differ at one index. It returns an error if they are not at one.
func (s *simulation) compare(processes []*process) error {
	for _, p := range processes {
		if err := p.broker.Refresh(nil); err != nil {
			return err
		}
	}
	for number := range processes[0].broker.shards {
		var first string
		var firstIndex uint64
		for i, p := range processes {
			index, state, err := p.dump(p.broker.shards[number])
			switch {
			case err != nil:
				return err
			case i == 0:
				first, firstIndex = state, index
			case index != firstIndex:
				return fmt.Errorf("shard %d is at %d and at %d", number, firstIndex, index)
			case state != first:
				s.failf("shard %d differs at %d; on %s:\n%s\non %s:\n%s", number, index, processes[0].node.name, first, p.node.name, state)
			}
		}
	}
	return nil
}

func (p *process) dump(s *shard) (index uint64, state string, err error) {
	defer func() {
		if r := recover(); r != nil {
			// Damage can lie unnoticed until now. The node then stops, or an operator empties its disk.
			if err, _ = r.(error); !isDamage(err) || !p.node.sim.isDamaged(p.node) {
				panic(r)
			}
			if p.broker.Err() == nil {
				p.node.wipe()
			}
		}
	}()
	p.broker.checkpoints.turn.Lock()
	defer p.broker.checkpoints.turn.Unlock()
	p.broker.pipeline.applying.Lock()
	defer p.broker.pipeline.applying.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	return uint64(s.applied), dump(p.broker, s), nil
}

func (s *simulation) checkLedger(ledger []Record) {
	stored, lastOf := map[string]Seq{}, map[string]int{}
	for _, r := range ledger {
		body := string(r.Body)
		var source string
		var number int
		got(fmt.Sscan(body, &source, &number))
		told, sent := s.history.publishes[body]
		if last, seen := lastOf[source]; seen && number <= last {
			s.failf("%s stored %d after %d", source, number, last)
		}
		if !sent || told.Err != nil && !unknown(told) {
			s.failf("%q is stored, but was refused: %w", body, told.Err)
		}
		stored[body], lastOf[source] = r.Seq, number
	}
	for body, told := range s.history.publishes {
		if told.Err == nil && stored[body] != told.Seq {
			s.failf("%.20q was acknowledged as %d, and is at %d", body, told.Seq, stored[body])
		}
	}
}

func (s *simulation) checkDeliveries(ledger []Record) {
	h := &s.history
	for _, d := range h.deliveries {
		if int(d.seq) > len(ledger) || string(ledger[d.seq-1].Body) != d.body {
			s.failf("%d was delivered as %.20q, which it is not", d.seq, d.body)
			continue
		}
		if d.group != keyOrder {
			continue
		}
		if at := h.ackConfirmed[groupSeq{d.group, d.seq}]; at != 0 && at < d.takeBegan {
			s.failf("%d was granted after its ack was confirmed", d.seq)
		}
		for _, earlier := range ledger[:d.seq-1] {
			if at := h.ackSent[groupSeq{d.group, earlier.Seq}]; string(earlier.Subject) == d.key && (at == 0 || at > d.at) {
				s.failf("%d was delivered before %d, of the same key, was acked", d.seq, earlier.Seq)
			}
		}
	}
	for _, r := range ledger {
		for _, group := range []GroupName{anyOrder, keyOrder} {
			if h.ackSent[groupSeq{group, r.Seq}] == 0 {
				s.failf("group %s has finished, and never acked %d", group.Name, r.Seq)
			}
		}
	}
}

// registerModel's state is a key's revision.
var registerModel = porcupine.Model{
	Init: func() any { return Seq(0) },
	Step: func(state, input, _ any) (bool, any) {
		revision, op := state.(Seq), input.(registerOp)
		if wrong := new(WrongLastSeqError); errors.As(op.result.Err, &wrong) {
			return wrong.Last == revision && revision != op.expects.Seq, revision
		}
		if op.value == "" {
			return op.result.Seq == revision, revision
		}
		return op.result.Seq > revision && (!op.expects.Set || op.expects.Seq == revision), op.result.Seq
	},
}

func (s *simulation) checkRegisters(writes []Record) {
	stored := map[string]Seq{}
	for _, r := range writes {
		stored[string(r.Body)] = r.Seq
	}
	byKey := map[string][]porcupine.Operation{}
	for _, op := range s.history.registers {
		seq, wrong := stored[op.value], new(WrongLastSeqError)
		switch {
		case unknown(op.result) && seq != 0:
			op.result, op.returned = Result{Seq: seq}, math.MaxInt64
		case op.value != "" && op.result.Seq != seq:
			s.failf("the write of %s was answered with %+v, and is at %d", op.value, op.result, seq)
		case op.result.Err != nil && !errors.As(op.result.Err, &wrong):
			continue
		}
		byKey[op.key] = append(byKey[op.key], porcupine.Operation{Input: op, Call: op.called, Return: op.returned})
	}
	for key, operations := range byKey {
		if !porcupine.CheckOperations(registerModel, operations) {
			s.failf("the history of %s is not linearizable: %+v", key, operations)
		}
	}
}

func (s *simulation) checkHeld(released []Record) {
	times := map[string][]int64{}
	for _, r := range released {
		times[string(r.Body)] = append(times[string(r.Body)], r.Time)
	}
	for _, m := range s.history.held {
		must, may := m.result.Err == nil, m.result.Err == nil || unknown(m.result)
		if m.options.Hold == UntilDecided {
			must, may = must && m.commit.Err == nil, must && m.rollback.Err != nil && (m.commit.Err == nil || unknown(m.commit))
		}
		switch at := times[m.body]; {
		case len(at) > 1, must && len(at) == 0, !may && len(at) > 0:
			s.failf("%+v was released %d times", *m, len(at))
		case len(at) == 1 && m.options.Hold == UntilDue && at[0] < m.options.HoldUntil:
			s.failf("%s was released early", m.body)
		}
	}
}
