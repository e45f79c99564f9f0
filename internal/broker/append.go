package broker

import (
	"cmp"
	"slices"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/segment"
	"example.com/tribus/internal/store/varint"
)

// Append adds a message to a queue of a topic.
func (b *Batch) Append(t *Topic, q Queue, m *message.Message) { b.AppendWith(t, q, m, nil) }

// AppendWith is Append with options, which may be nil.
func (b *Batch) AppendWith(t *Topic, q Queue, m *message.Message, o *AppendOptions) {
	size := len(m.Header) + len(m.Body)
	if size > cmp.Or(t.Config().MaxMessageBytes, MaxMessageBytes) || size > MaxMessageBytes ||
		len(m.Subject) > segment.MaxSubjectBytes || len(m.Header) > maxHeldHeaderBytes {
		b.refuse(ErrTooLarge)
		return
	}
	if t.Config().Mirror && (o == nil || o.Seq == 0) {
		b.refuse(ErrMirror)
		return
	}
	if err := cmp.Or(o.validate(), b.admit(t)); err != nil {
		b.refuse(err)
		return
	}
	p := b.beginFor(t, opAppend)
	// AnyQueue wraps round to zero, and so takes one byte.
	data := append(varint.Append(p.data, q+1), byte(m.Dialect))
	data = varint.AppendBytes(varint.AppendBytes(varint.AppendBytes(data, m.Subject), m.Header), m.Body)
	p.data = appendOptions(data, o)
	b.bytes += len(m.Subject) + size
}

func (a *applier) applyAppend(t *Topic) {
	in := &a.in
	r := &a.appending
	*r = Record{Queue: Queue(in.Uint()) - 1}
	r.Dialect, r.Subject, r.Header, r.Body = message.Dialect(in.Uint()), in.Bytes(), in.Bytes(), in.Bytes()
	o := readOptions(in, &a.options)
	result := a.resultFor(t)
	if result == nil {
		return
	}
	config := t.Config()
	if r.Queue != AnyQueue && int(r.Queue) >= config.Queues {
		result.Err = ErrNoSuchQueue
		return
	}
	if config.Sealed {
		result.Err = ErrSealed
		return
	}
	if o != &noOptions {
		if o.HoldUntil == 0 {
			if result.Err = a.checkConditions(t, r.Subject, o); result.Err != nil {
				return
			}
		}
		// A message that brings its sequence is a copy, and the original was no duplicate.
		if o.Seq == 0 {
			if result.Seq, result.Duplicate = a.earlierWithID(t, config.DuplicateWindow, o.ID); result.Duplicate {
				t.moveInSource(o.Source.Name, o.Source.Seq)
				return
			}
		}
		if o.HoldUntil != 0 {
			*result = a.holdAppended(t, r, o)
			return
		}
		if result.Err = t.checkLastID(o); result.Err != nil {
			return
		}
	}
	if result.Err = a.checkRoom(t, r, o.Rollup, usage{}); result.Err == nil {
		a.store(t, r, o, result)
	}
}

func (a *applier) checkConditions(t *Topic, subject []byte, o *AppendOptions) error {
	last := t.log.Summary().Last
	switch {
	case o.While != 0 && !t.log.Has(o.While):
		return ErrNoMessage
	case o.Source.Name != "" && t.Sources[o.Source.Name] != o.Source.Previous:
		return ErrSourceMoved
	}
	if o.ExpectLastOnSubject.Set {
		if len(o.ExpectSubject) > 0 {
			subject = o.ExpectSubject
		}
		if found := a.lastMatching(t, subject); found != o.ExpectLastOnSubject.Seq {
			return &WrongLastSeqError{found}
		}
	}
	if o.ExpectLast.Set && o.ExpectLast.Seq != last || o.Seq != 0 && o.Seq <= last {
		return &WrongLastSeqError{last}
	}
	return nil
}

// checkLastID comes after the check for a duplicate, and the other conditions before it, as in JetStream.
func (t *Topic) checkLastID(o *AppendOptions) error {
	if len(o.ExpectLastID) > 0 && !slices.Equal(o.ExpectLastID, t.LastID) {
		return &WrongLastIDError{string(t.LastID)}
	}
	return nil
}

// lastMatching returns the newest message whose subject matches a pattern, or zero.
func (a *applier) lastMatching(t *Topic, pattern []byte) (seq Seq) {
	f := Filter{string(pattern)}
	if name, ok := literal(f); ok {
		// The append that follows will need the row too.
		load(a, t.subjects, name)
	}
	// No answer but the right one will do for a compare-and-append.
	if err := a.retry(t, func() (err error) {
		var older *segment.View
		if seq, older, err = t.lastMatch(f, never); older != nil {
			seq, err = older.FromEnd(f, 1)
		}
		return err
	}); err != nil {
		return never
	}
	return seq
}

// usage is what messages that are about to be stored will add to a topic.
type usage struct {
	messages, bytes, onSubject uint64
	// staged messages must fit without the room that they would make by replacing others.
	staged bool
}

// checkRoom refuses a message that would not fit a topic which refuses when full. As in JetStream, one
// that replaces its subject's oldest always fits MaxMessages, and MaxBytes too if it is no larger.
func (a *applier) checkRoom(t *Topic, r *Record, rollup Rollup, ahead usage) error {
	config := t.Config()
	if !config.RefuseWhenFull {
		return nil
	}
	held, size := t.log.Summary(), t.log.SizeOf(r)
	if config.Retention == UntilAllAck && !ahead.staged && !t.groups.anyNeeds(held.Last+1, r.Subject) {
		return nil // It will not be kept.
	}
	var replaced sizedSeq
	if config.MaxPerSubject > 0 {
		if e := load(a, t.subjects, r.Subject); e.Value.count+ahead.onSubject >= config.MaxPerSubject {
			if config.RefuseWhenSubjectFull && rollup == NoRollup {
				return ErrTooManyForSubject
			}
			if !ahead.staged {
				replaced, _ = a.oldestOnSubject(t, r.Subject, e)
			}
		}
	}
	switch {
	case config.MaxMessages > 0 && held.Messages+ahead.messages >= config.MaxMessages && replaced.seq == 0:
		return ErrTooManyMessages
	case config.MaxBytes > 0 && held.Bytes+ahead.bytes+size > config.MaxBytes && replaced.size < size:
		return ErrTooManyBytes
	}
	return nil
}

// store gives a message its sequence, and does all that follows from that. The message's bytes must
// stay valid until the round ends.
func (a *applier) store(t *Topic, r *Record, o *AppendOptions, result *Result) {
	config := t.Config()
	r.Seq, r.Time, r.Ageless = o.Seq, cmp.Or(o.Time, a.now), o.Ageless
	switch {
	case int(r.Queue) < config.Queues:
	case config.Queues == 1:
		r.Queue = 0
	default:
		r.Queue = Queue(uint64(t.log.Summary().Last) % uint64(config.Queues))
	}

	var previous Seq
	var entry *subjectEntry
	wanted := true
	if config.Retention == UntilAllAck {
		r.Seq = cmp.Or(r.Seq, t.log.Summary().Last+1)
		wanted = t.groups.anyNeeds(r.Seq, r.Subject)
	}
	if !wanted {
		t.log.Skip(r.Seq, r.Time)
	} else {
		entry = load(a, t.subjects, r.Subject)
		previous = entry.Value.last
		t.log.Append(r)
		t.addToSubject(entry, r, config.MaxPerSubject > 0)
		a.countForGroups(t, r)
	}
	*result = Result{Seq: r.Seq, Queue: r.Queue, Offset: r.Offset, Handle: t.blocks.issue(r.Seq)}
	t.appended = true
	t.LastID = append(t.LastID[:0], o.ID...)
	t.OldestTime = min(t.OldestTime, r.Time)
	if a.announces && (r.Dialect != message.NATS || config.Announce) {
		a.effects.stored = append(a.effects.stored, Stored{t, *r, previous})
	}

	if o != &noOptions {
		a.followOptions(t, r, o)
	}
	if entry != nil && config.MaxPerSubject > 0 {
		a.shrinkSubject(t, r.Subject, entry, config.MaxPerSubject)
	}
	if config.MaxMessages > 0 || config.MaxBytes > 0 {
		a.trimToSize(t)
	}
}

func (a *applier) followOptions(t *Topic, r *Record, o *AppendOptions) {
	a.rememberID(t, t.Config().DuplicateWindow, o.ID, r.Seq)
	t.moveInSource(o.Source.Name, o.Source.Seq)
	t.HasAgeless = t.HasAgeless || o.Ageless
	if o.TTL > 0 {
		a.addTimer(timer{due: after(r.Time, o.TTL), topic: t.id, kind: expireMessage, seq: r.Seq})
	}
	if o.WakeAt != 0 {
		a.addTimer(timer{due: o.WakeAt, topic: t.id, kind: wakeListener, seq: r.Seq})
	}
	if len(o.Purge) > 0 {
		a.purge(t, Filter{string(o.Purge)}, r.Seq)
	}
	switch o.Rollup {
	case RollupSubject:
		a.shrinkSubject(t, r.Subject, load(a, t.subjects, r.Subject), 1)
	case RollupTopic:
		a.purge(t, nil, r.Seq)
	}
}
