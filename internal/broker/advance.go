package broker

import "example.com/tribus/internal/store/varint"

// Skip uses up a topic's sequences through last without storing anything.
func (b *Batch) Skip(t *Topic, last Seq) { b.advance(t, last, "", 0) }

// SetSourcePosition changes what [Topic.SourcePosition] returns. Zero forgets the source.
func (b *Batch) SetSourcePosition(t *Topic, source string, position Seq) {
	b.advance(t, 0, source, position)
}

func (b *Batch) advance(t *Topic, last Seq, source string, position Seq) {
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
