package broker

import (
	"unicode/utf8"

	"example.com/tribus/internal/store/varint"
)

// Skip uses up a topic's sequences through last without storing anything.
func (b *Batch) Skip(t *Topic, last Seq) { b.advance(t, last, "", 0) }

// SetSourcePosition changes what [Topic.SourcePosition] returns. Zero forgets the source.
func (b *Batch) SetSourcePosition(t *Topic, source string, position Seq) {
	b.advance(t, 0, source, position)
}

// validatePosition checks a sequence that a caller picked and a source's name, either of which may be zero.
func validatePosition(seq Seq, source string) error {
	if seq > MaxChosenSeq {
		return invalid("a chosen sequence is at most %d", MaxChosenSeq)
	}
	// The name becomes a key in JSON, which would change any other bytes.
	if !utf8.ValidString(source) {
		return invalid("a source's name must be UTF-8")
	}
	return nil
}

func (b *Batch) advance(t *Topic, last Seq, source string, position Seq) {
	if err := validatePosition(last, source); err != nil {
		b.refuse(err)
		return
	}
	p := b.beginFor(t, opAdvance)
	p.data = varint.Append(varint.AppendBytes(varint.Append(p.data, last), source), position)
}

func (a *applier) applyAdvance(t *Topic) {
	last, source, position := Seq(a.in.Uint()), string(a.in.Bytes()), Seq(a.in.Uint())
	if a.resultFor(t) == nil {
		return
	}
	if last > t.log.Summary().Last {
		t.log.Skip(last, 0)
		t.appended = true
	}
	t.moveInSource(source, position)
}

func (t *Topic) moveInSource(source string, position Seq) {
	switch {
	case source == "":
	case position == 0:
		delete(t.Sources, source)
	case t.Sources == nil:
		t.Sources = map[string]Seq{source: position}
	default:
		t.Sources[source] = position
	}
}
