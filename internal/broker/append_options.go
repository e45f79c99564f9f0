package broker

import (
	"time"

	"example.com/tribus/internal/store/segment"
	"example.com/tribus/internal/store/varint"
)

// Rollup says which older messages a new one replaces. The values are stored.
type Rollup uint8

// Kinds of rollup.
const (
	NoRollup Rollup = iota
	RollupSubject
	RollupTopic
)

// Expected is a sequence that a publisher expects, if Set. Zero means that there is none yet.
type Expected struct {
	Seq Seq
	Set bool
}

// Source says where a message was copied from, so that it is copied exactly once. The message is
// taken only if the topic's position in the source is Previous, and that position becomes Seq, even
// if the message is a duplicate.
type Source struct {
	Name          string
	Previous, Seq Seq
}

// AppendOptions are the conditions and consequences of one append. Times are in Unix nanoseconds.
type AppendOptions struct {
	// ID makes the message a duplicate if the topic has seen it within its DuplicateWindow.
	ID []byte

	ExpectLast   Expected
	ExpectLastID []byte
	// ExpectLastOnSubject is about the pattern ExpectSubject, or else the message's own subject.
	ExpectLastOnSubject Expected
	ExpectSubject       []byte
	// While, unless zero, is a message that must still be in the topic.
	While  Seq
	Source Source

	// Seq and Time, unless zero, replace those the topic would give. Seq must be above its last,
	// and a message that has one is never a duplicate.
	Seq  Seq
	Time int64

	Rollup Rollup
	// Purge, unless empty, is a subject whose earlier messages are removed if this one is stored.
	Purge []byte
	// TTL removes the message that long after it is stored. Ageless exempts it from MaxAge.
	TTL     time.Duration
	Ageless bool
	// WakeAt is when to tell Listener.Woken of the message.
	WakeAt int64

	// HoldUntil, unless zero, keeps the message out of the topic's queues, and Hold says what happens
	// at that time. Of the options above, only ID then counts.
	HoldUntil int64
	Hold      Hold
	// Header, unless empty, replaces that of a staged message as it is released.
	Header []byte
}

func (o *AppendOptions) validate() error {
	if o == nil {
		return nil
	}
	if len(o.Header) > segment.MaxHeaderBytes {
		return ErrTooLarge
	}
	if o.Hold > UntilDecided {
		return invalid("there is no hold %d", o.Hold)
	}
	return validatePosition(o.Seq, o.Source.Name)
}

// The first byte of encoded options says which of their parts follow.
const (
	hasID = 1 << iota
	hasConditions
	hasConsequences
	hasHold
	hasPurge
	hasHeader
)

func (o *AppendOptions) parts() (parts byte) {
	if len(o.ID) > 0 {
		parts |= hasID
	}
	if o.ExpectLast.Set || len(o.ExpectLastID) > 0 || o.ExpectLastOnSubject.Set || o.While != 0 || o.Source.Name != "" || o.Seq != 0 {
		parts |= hasConditions
	}
	if o.Time != 0 || o.Rollup != NoRollup || o.TTL != 0 || o.Ageless || o.WakeAt != 0 {
		parts |= hasConsequences
	}
	if o.HoldUntil != 0 {
		parts |= hasHold
	}
	if len(o.Purge) > 0 {
		parts |= hasPurge
	}
	if len(o.Header) > 0 {
		parts |= hasHeader
	}
	return parts
}

func appendExpected(dst []byte, e Expected) []byte {
	return varint.AppendBool(varint.Append(dst, e.Seq), e.Set)
}

func readExpected(r *varint.Reader) Expected { return Expected{Seq(r.Uint()), r.Bool()} }

func appendOptions(dst []byte, o *AppendOptions) []byte {
	if o == nil {
		return append(dst, 0)
	}
	parts := o.parts()
	dst = append(dst, parts)
	if parts&hasID != 0 {
		dst = varint.AppendBytes(dst, o.ID)
	}
	if parts&hasConditions != 0 {
		dst = varint.AppendBytes(appendExpected(dst, o.ExpectLast), o.ExpectLastID)
		dst = varint.AppendBytes(appendExpected(dst, o.ExpectLastOnSubject), o.ExpectSubject)
		dst = varint.AppendBytes(varint.Append(dst, o.While), o.Source.Name)
		dst = varint.AppendAll(dst, uint64(o.Source.Previous), uint64(o.Source.Seq), uint64(o.Seq))
	}
	if parts&hasConsequences != 0 {
		dst = varint.AppendAll(dst, uint64(o.Time), uint64(o.Rollup), uint64(o.TTL), uint64(o.WakeAt))
		dst = varint.AppendBool(dst, o.Ageless)
	}
	if parts&hasHold != 0 {
		dst = varint.AppendAll(dst, uint64(o.HoldUntil), uint64(o.Hold))
	}
	if parts&hasPurge != 0 {
		dst = varint.AppendBytes(dst, o.Purge)
	}
	if parts&hasHeader != 0 {
		dst = varint.AppendBytes(dst, o.Header)
	}
	return dst
}

// noOptions is shared, and never changed.
var noOptions AppendOptions

// readOptions returns either into or noOptions.
func readOptions(r *varint.Reader, into *AppendOptions) *AppendOptions {
	parts := r.Uint()
	if parts == 0 {
		return &noOptions
	}
	o, source := into, into.Source.Name
	*o = AppendOptions{}
	if parts&hasID != 0 {
		o.ID = r.Bytes()
	}
	if parts&hasConditions != 0 {
		o.ExpectLast, o.ExpectLastID = readExpected(r), r.Bytes()
		o.ExpectLastOnSubject, o.ExpectSubject = readExpected(r), r.Bytes()
		o.While = Seq(r.Uint())
		// A run of messages from one source shares its name, and so allocates once.
		if name := r.Bytes(); string(name) != source {
			source = string(name)
		}
		o.Source = Source{source, Seq(r.Uint()), Seq(r.Uint())}
		o.Seq = Seq(r.Uint())
	}
	if parts&hasConsequences != 0 {
		o.Time, o.Rollup, o.TTL, o.WakeAt = r.Int(), Rollup(r.Uint()), time.Duration(r.Int()), r.Int()
		o.Ageless = r.Bool()
	}
	if parts&hasHold != 0 {
		o.HoldUntil, o.Hold = r.Int(), Hold(r.Uint())
	}
	if parts&hasPurge != 0 {
		o.Purge = r.Bytes()
	}
	if parts&hasHeader != 0 {
		o.Header = r.Bytes()
	}
	return o
}
