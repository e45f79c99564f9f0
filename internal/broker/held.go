package broker

import (
	"encoding/binary"
	"slices"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/segment"
)

// A held message is durable but in no queue. It lives in its topic's second log, which retention
// never touches, and has a timer that says what becomes of it. Whatever ends it removes it from
// that log, so the first verdict wins.

// Hold says what a held message waits for. The values are stored.
type Hold uint8

const (
	// UntilDue messages are released at their time.
	UntilDue Hold = iota
	// UntilReleased messages wait for ReleaseStaged, and are dropped at their time.
	UntilReleased
	// UntilDecided messages wait for Decide, however long. From their time on, Listener.Undecided is
	// asked about them.
	UntilDecided
	// untilForwarded messages are on their way to the topic that their subject names.
	untilForwarded
)

var timerKindOf = [...]timerKind{UntilDue: releaseHeld, UntilReleased: dropHeld, UntilDecided: askListener, untilForwarded: forwardHeld}

// Held is a held message. Its Seq numbers it among those of its topic, and its Offset means nothing.
type Held struct {
	Record
	Hold Hold
	// Until is its time, in Unix nanoseconds.
	Until int64
}

// A held record's header ends with its Hold and its time.
const (
	holdBytes          = 1 + 8
	maxHeldHeaderBytes = segment.MaxHeaderBytes - holdBytes
)

func viewHeld(r *Record) Held {
	end := len(r.Header) - holdBytes
	h := Held{*r, Hold(r.Header[end]), int64(binary.LittleEndian.Uint64(r.Header[end+1:]))}
	h.Header = r.Header[:end:end]
	return h
}

// GetHeld visits one held message, or returns ErrNoMessage.
func (t *Topic) GetHeld(held Seq, visit func(*Held)) error {
	return get(t.held, held, func(r *Record) {
		h := viewHeld(r)
		visit(&h)
	})
}

func (a *applier) hold(t *Topic, m message.Message, q Queue, hold Hold, until int64) Result {
	a.heldHeader = binary.LittleEndian.AppendUint64(append(append(a.heldHeader[:0], m.Header...), byte(hold)), uint64(until))
	r := Record{Message: m, Queue: q, Time: a.now}
	r.Header = a.heldHeader
	if queues := t.Config().Queues; int(q) >= queues {
		r.Queue = Queue(uint64(t.held.Summary().Last) % uint64(queues))
	}
	t.held.Append(&r)
	if cap(a.heldHeader) > maxKeptBytes {
		a.heldHeader = nil
	}
	a.addTimer(timer{due: until, topic: t.id, kind: timerKindOf[hold], seq: r.Seq})
	return Result{Held: r.Seq, Queue: r.Queue, Handle: t.heldBlocks.issue(r.Seq)}
}

func (a *applier) holdAppended(t *Topic, r *Record, o *AppendOptions) Result {
	if o.Hold != UntilReleased {
		a.rememberID(t, t.Config().DuplicateWindow, o.ID, 0)
	}
	return a.hold(t, r.Message, r.Queue, o.Hold, o.HoldUntil)
}

// getHeld returns a held message as it is stored, valid until the next call.
func (a *applier) getHeld(t *Topic, held Seq) *Record {
	return a.read(t, func() (*Record, error) { return t.heldCursor.Get(held) })
}

func (a *applier) dropHeld(t *Topic, held Seq) {
	if r := a.getHeld(t, held); r != nil {
		t.held.Remove(r)
	}
}

func asReleased(held *Record, o *AppendOptions) Record {
	r := Record{Message: viewHeld(held).Message, Queue: held.Queue}
	if len(o.Header) > 0 {
		r.Header = o.Header
	}
	return r
}

// release moves a held message to its queue.
func (a *applier) release(t *Topic, held *Record, o *AppendOptions, result *Result) {
	t.held.Remove(held)
	r := asReleased(held, o)
	// The listener hears of it after the cursor has moved on.
	if r.Dialect != message.NATS || t.Config().Announce {
		r.Subject, r.Header, r.Body = slices.Clone(r.Subject), slices.Clone(r.Header), slices.Clone(r.Body)
	}
	a.store(t, &r, o, result)
}

// canRelease is false for a topic that cannot take a held message yet. The message was acknowledged
// all the same, so it stays held.
func (a *applier) canRelease(t *Topic, held *Record, o *AppendOptions) bool {
	r := asReleased(held, o)
	return !t.Config().Sealed && a.checkRoom(t, &r, NoRollup, usage{}) == nil
}

// releaseDue reports whether the timer is done with.
func (a *applier) releaseDue(t *Topic, held Seq) bool {
	r := a.getHeld(t, held)
	if r == nil {
		return !t.held.Has(held)
	}
	if !a.canRelease(t, r, &noOptions) {
		return false
	}
	a.release(t, r, &noOptions, new(Result))
	return true
}
