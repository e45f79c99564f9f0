package broker

import (
	"cmp"

	"example.com/tribus/internal/store/varint"
)

// Verdict is what becomes of a held message. The zero value releases it now.
type Verdict struct {
	// Drop removes the message.
	Drop bool
	// To, unless empty, names another topic to move it to.
	To string
	// NotBefore is the earliest time for that, or for its release, in Unix nanoseconds.
	NotBefore int64
	// Header, unless empty, replaces the message's.
	Header []byte
}

// Decide ends the wait of a message that is held as from says. The first verdict is final: any
// later one fails with ErrNoMessage. The result places the message as an append's does.
func (b *Batch) Decide(t *Topic, held Seq, from Hold, v Verdict) {
	if len(v.Header) > maxHeldHeaderBytes {
		b.refuse(ErrTooLarge)
		return
	}
	if v.To != "" {
		if err := validateName("topic", v.To); err != nil {
			b.refuse(err)
			return
		}
	}
	p := b.beginFor(t, opDecide)
	p.data = varint.AppendBool(varint.AppendAll(p.data, uint64(held), uint64(from), uint64(v.NotBefore)), v.Drop)
	p.data = varint.AppendBytes(varint.AppendBytes(p.data, v.To), v.Header)
	b.bytes += len(v.To) + len(v.Header)
}

func (a *applier) applyDecide(t *Topic) {
	in := &a.in
	held, from, notBefore, drop := Seq(in.Uint()), Hold(in.Uint()), in.Int(), in.Bool()
	to := in.Bytes()
	a.options = AppendOptions{Header: in.Bytes()}
	result := a.resultFor(t)
	if result == nil {
		return
	}
	r := a.getHeld(t, held)
	switch {
	case r == nil || viewHeld(r).Hold != from:
		result.Err = cmp.Or(a.damage, ErrNoMessage)
	case drop:
		t.held.Remove(r)
	case len(to) == 0 && notBefore <= a.now && a.canRelease(t, r, &a.options):
		a.release(t, r, &a.options, result)
	default:
		// Held again under a new number, it is out of the reach of a second verdict.
		t.held.Remove(r)
		m, hold := asReleased(r, &a.options).Message, UntilDue
		if len(to) > 0 {
			m.Subject, hold = to, untilForwarded
		}
		*result = a.hold(t, m, r.Queue, hold, max(notBefore, a.now))
	}
}
