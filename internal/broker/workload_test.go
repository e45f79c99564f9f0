package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk"
)

// tinyOptions make a short workload roll files, take checkpoints, compact and spill keys.
func tinyOptions(fs disk.FS) Options {
	return Options{
		FS: fs, Dir: "/data", Logger: slog.New(slog.DiscardHandler),
		SegmentBytes: 2 << 10, JournalFileBytes: 8 << 10, CheckpointBytes: 6 << 10, CachedKeys: 64,
	}
}

// promises is what a workload has been told for certain of its ledger and payments, topics with no limits.
type promises struct {
	// bodies[i] is that of sequence i+1.
	bodies []string
	acked  []Seq
	offset Offset
	// The last fate of each held message counts.
	fates []fate
}

var (
	billing = GroupName{"test", "billing"}
	audit   = GroupName{"test", "audit"}
)

// workload is a seeded mix of every kind of command. It runs in a synctest bubble.
type workload struct {
	*rand.Rand
	broker  *Broker
	topics  []*Topic
	groups  []*Group
	sent    int
	pending []pending

	mu sync.Mutex
	promises
}

func (w *workload) promised() promises {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.promises
}

func (w *workload) promise(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func pick[T any](w *workload, from ...T) T { return from[w.IntN(len(from))] }

func (w *workload) run(b *Broker, steps int) {
	w.broker = b
	b.Listen(Listener{Undecided: answerSomeQuestions, Woken: func(t *Topic, r *Record, then *Batch) time.Time {
		then.AppendWith(t, AnyQueue, &message.Message{Subject: []byte("s.woken")}, &AppendOptions{While: r.Seq})
		then.Remove(t, r.Seq, false)
		return time.Time{}
	}})
	ledger := got(b.CreateTopic(TopicConfig{Name: "ledger", Queues: 2}))
	ledgerGroup := got(ledger.CreateGroup(GroupConfig{Name: billing, AckWait: time.Second}, Start{}))
	payments := got(b.CreateTopic(TopicConfig{Name: paymentsTopic, Queues: 2}))
	got(b.CreateTopic(TopicConfig{Name: retriesTopic, Queues: 1, DuplicateWindow: 1000 * time.Hour}))
	for i := range 6 {
		w.topics = append(w.topics, w.newTopic(i))
	}
	for range steps {
		switch n := w.IntN(120); {
		case n >= 109:
			w.holdPayment(payments)
		case n >= 100:
			w.decidePayment(payments)
		case n < 12:
			w.publishToLedger(ledger)
		case n < 20:
			w.consumeLedger(ledger, ledgerGroup)
		case n < 52:
			w.publish(pick(w, w.topics...))
		case n < 74:
			w.consume()
		case n < 82:
			w.administer(w.IntN(len(w.topics)))
		case n < 90:
			w.delete(pick(w, w.topics...))
		case n < 93:
			w.publishStaged(pick(w, w.topics...))
		default:
			time.Sleep(time.Duration(w.IntN(3000)) * time.Millisecond)
			synctest.Wait()
		}
	}
}

func (w *workload) newTopic(i int) *Topic {
	config := TopicConfig{Name: fmt.Sprint("t", i), Subjects: []string{fmt.Sprint("t", i, ".>")}, Queues: 1 + i%3, DuplicateWindow: 5 * time.Second}
	switch i {
	case 0:
		config.MaxPerSubject, config.MaxAge = 2, 20*time.Second
		config.ExpiryMarker = &ExpiryMarker{Header: []byte("NATS/1.0\r\nGone: 1\r\n\r\n"), Name: "Gone", TTL: time.Second}
	case 1:
		config.Retention = UntilOneAcks
	case 2:
		config.Retention = UntilAllAck
	case 3:
		config.MaxMessages, config.MaxAge, config.KeepUnconsumed = 12, 8*time.Second, true
	case 4:
		config.MaxBytes, config.RefuseWhenFull, config.RefuseWhenSubjectFull = 6000, w.IntN(2) == 0, w.IntN(2) == 0
		config.FirstSeq = pick[Seq](w, 0, 65_530)
	case 5:
		config.Volatile = true
	}
	t := got(w.broker.CreateTopic(config))
	w.newGroup(t)
	return t
}

func (w *workload) filter() Filter {
	return pick(w, nil, nil, Filter{"s.1"}, Filter{"s.*"}, Filter{"s.2", "rare.>"})
}

func (w *workload) newGroup(t *Topic) {
	config := GroupConfig{
		Name: GroupName{"test", fmt.Sprint("g", w.IntN(4))}, Filter: w.filter(), Acks: pick(w, AckEach, AckEach, AckThrough, AckNone),
		AckWait: 2 * time.Second, MaxAttempts: w.IntN(3), MaxInFlight: 4 + w.IntN(20), Volatile: w.IntN(5) == 0,
		Transient: w.IntN(5) == 0, Backoff: pick(w, nil, nil, []time.Duration{time.Second, 3 * time.Second}),
	}
	if config.Acks == AckEach {
		config.OrderBySubject, config.DeadLetterTopic = w.IntN(3) == 0, pick(w, "", "dead")
		config.OrderByHeader = pick(w, "", "", "", "Key")
		config.OrderByQueue, config.OrderInRuns = w.IntN(4) == 0, w.IntN(2) == 0
	}
	var start Start
	switch w.IntN(8) {
	case 0, 1:
		start = got(t.LastPerSubject(config.Filter))
	case 2:
		start.Seq = t.State().Last + Seq(w.IntN(6))
	}
	if g, err := t.CreateGroup(config, start); !errors.Is(err, ErrGroupExists) {
		w.groups = append(w.groups, got(g, err))
	}
}

func (w *workload) message(t *Topic) *message.Message {
	w.sent++
	subject := fmt.Sprint("s.", w.IntN(4))
	if t.Config().KeepUnconsumed {
		subject = "s.1" // One subject lets whole segments go unread.
	} else if w.IntN(4) == 0 {
		subject = pick(w, fmt.Sprint("rare.", w.sent), fmt.Sprint("rare.", w.sent), "s.*", "s..1")
	}
	m := &message.Message{Subject: []byte(subject), Body: fmt.Append(nil, w.sent, strings.Repeat("x", w.IntN(300)))}
	if w.IntN(3) == 0 {
		m.Dialect, m.Header = message.Pairs, message.AppendPair(nil, "Key", fmt.Sprint(w.IntN(3)))
	}
	return m
}

func (w *workload) publishToLedger(t *Topic) {
	batch := w.broker.NewBatch()
	var bodies []string
	for range 1 + w.IntN(3) {
		m := w.message(t)
		batch.Append(t, AnyQueue, m)
		bodies = append(bodies, string(m.Body))
	}
	must(batch.Commit())
	if first := batch.Results()[0].Seq; first != Seq(len(w.bodies)+1) {
		panic(fmt.Sprintf("sequence %d after %d messages", first, len(w.bodies)))
	}
	w.promise(func() { w.bodies = append(w.bodies, bodies...) })
}

func (w *workload) consumeLedger(t *Topic, g *Group) {
	var done []Seq
	got(g.Take(4, func(d *Delivery) bool {
		if w.IntN(4) > 0 {
			done = append(done, d.Seq)
		}
		return true
	}))
	batch := w.broker.NewBatch()
	for _, seq := range done {
		batch.Ack(g, seq)
	}
	_, end := t.QueueRange(0)
	batch.CommitOffset(t, audit, 0, end)
	must(batch.Commit())
	w.promise(func() { w.acked, w.offset = append(w.acked, done...), end })
}

func (w *workload) publish(t *Topic) {
	batch := w.broker.NewBatch()
	for range 1 + w.IntN(8) {
		var o AppendOptions
		soon := time.Duration(1+w.IntN(4000)) * time.Millisecond
		switch w.IntN(20) {
		case 0, 1, 2, 3:
			o.ID = fmt.Append(nil, "id", w.IntN(40))
		case 4:
			o.TTL = soon
		case 5:
			o.HoldUntil = after(now(), soon)
		case 6:
			o.Rollup = pick(w, RollupSubject, RollupSubject, RollupSubject, RollupTopic)
		case 7:
			o.ExpectLastOnSubject = Expected{t.State().Last, true}
		case 8:
			o.Seq = t.State().Last + Seq(pick(w, 3, 70_000))
		case 9:
			o.WakeAt = after(now(), soon)
		case 10:
			o.Ageless = t.Config().ExpiryMarker != nil
		case 11:
			o.ExpectLast, o.ExpectLastID = Expected{t.State().Last, true}, pick(w, nil, []byte("id1"))
		case 12:
			o.ExpectLastOnSubject, o.ExpectSubject = Expected{t.State().Last, true}, []byte("s.*")
		case 14:
			o.Hold, o.HoldUntil = UntilDecided, after(now(), soon)
		case 13:
			previous := t.SourcePosition("upstream")
			o.Source, o.Time = Source{"upstream", previous, previous + 1}, now()-int64(soon)
		}
		batch.AppendWith(t, AnyQueue, w.message(t), &o)
	}
	if w.IntN(3) == 0 {
		batch.Submit(nil)
	} else {
		_ = batch.Commit() // Limits and expectations refuse some.
	}
}

func (w *workload) publishStaged(t *Topic) {
	batch := w.broker.NewBatch()
	for range 3 {
		batch.AppendWith(t, AnyQueue, w.message(t), &AppendOptions{Hold: UntilReleased, HoldUntil: after(now(), time.Second)})
	}
	must(batch.Commit())
	var staged []Staged
	for _, r := range batch.Results()[w.IntN(2):] {
		staged = append(staged, Staged{Held: r.Held, Options: AppendOptions{ID: fmt.Append(nil, "id", w.IntN(40))}})
	}
	w.broker.commit(func(b *Batch) { b.ReleaseStaged(t, staged) })
}

func (w *workload) consume() {
	g := pick(w, w.groups...)
	var held []Seq
	_, err := g.Take(1+w.IntN(10), func(d *Delivery) bool {
		if w.IntN(12) == 0 {
			return false
		}
		held = append(held, d.Seq)
		return true
	})
	if errors.Is(err, ErrGroupNotFound) {
		w.newGroup(pick(w, w.topics...))
		return
	}
	must(err)
	batch := w.broker.NewBatch()
	for _, seq := range held {
		switch w.IntN(10) {
		case 0:
			batch.Nak(g, seq, pick(w, 0, time.Second))
		case 1:
			batch.ExtendBy(g, seq, pick(w, 0, time.Second))
		case 2:
			batch.Terminate(g, seq, "no good")
		case 3:
		default:
			batch.Ack(g, seq)
		}
	}
	if w.IntN(12) == 0 {
		batch.NakAll(g)
	}
	must(batch.Commit())
	w.checkRemaining(g)
}

// checkRemaining compares a group's running count with a fresh look at every message.
func (w *workload) checkRemaining(g *Group) {
	synctest.Wait()
	state := got(g.State())
	var want uint64
	must(g.inspect(func() {
		want = uint64(g.leases.parked)
		for l := range g.leases.all {
			if !g.topic.log.Has(l.seq) {
				panic(fmt.Sprintf("group %s of %s has a lease on %d, which is gone", mustJSON(g.Config()), g.topic.Name(), l.seq))
			}
		}
	}))
	must(g.topic.Read(state.Next, func(r *Record) bool {
		if g.selects(r.Seq, r.Subject) {
			want++
		}
		return true
	}))
	if state.Remaining != want {
		panic(fmt.Sprintf("group %s of %s counts %d remaining, but there are %d", mustJSON(g.Config()), g.topic.Name(), state.Remaining, want))
	}
}

func (w *workload) delete(t *Topic) {
	state := t.State()
	batch := w.broker.NewBatch()
	if w.IntN(3) == 0 {
		batch.Purge(t, Purge{Filter: w.filter(), Keep: uint64(w.IntN(4)), Below: pick(w, 0, state.Last-min(state.Last, 3))})
	}
	for range 6 {
		if seq, found := t.NextSeq(state.Last - min(state.Last, Seq(w.IntN(30)))); found {
			batch.Remove(t, seq, w.IntN(8) == 0)
		}
	}
	_ = batch.Commit() // Some are removed twice.
}

func (w *workload) administer(i int) {
	t := w.topics[i]
	switch w.IntN(10) {
	case 0:
		must(w.broker.DeleteTopic(t))
		w.topics[i] = w.newTopic(i)
	case 1:
		must(w.broker.UpdateTopic(t, func(c *TopicConfig) error {
			c.MaxPerSubject, c.Subjects = uint64(w.IntN(4)), []string{fmt.Sprint(c.Name, ".", w.sent)}
			return nil
		}))
	case 2:
		_ = pick(w, w.groups...).Delete() // It may be gone already.
	case 3:
		g := pick(w, w.groups...)
		config := *g.Config()
		config.Filter, config.MaxAttempts = w.filter(), w.IntN(3)
		config.OrderBySubject = config.OrderBySubject != (config.MaxAttempts == 1)
		_ = g.Update(config)
	case 4:
		w.broker.commit(func(b *Batch) { b.CommitOffset(t, audit, 0, Offset(w.IntN(w.sent+1))) })
	case 7:
		w.broker.commit(func(b *Batch) { b.DeleteOffsets(t, audit) })
	case 5:
		w.broker.commit(func(b *Batch) {
			b.Skip(t, t.State().Last+Seq(w.IntN(3)))
			b.SetSourcePosition(t, "upstream", Seq(w.IntN(2)))
		})
	case 6:
		// A group that is kept in memory refuses some of these.
		_ = w.broker.UpdateTopic(t, func(c *TopicConfig) error {
			c.Retention, c.Queues = pick(w, UntilLimits, UntilAllAck, c.Retention), 1+w.IntN(3)
			c.DuplicateWindow = pick(w, 0, time.Second, c.DuplicateWindow)
			return nil
		})
	default:
		w.newGroup(t)
	}
}
