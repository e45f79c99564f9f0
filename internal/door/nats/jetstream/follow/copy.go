package follow

import (
	"cmp"
	"strconv"
	"strings"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/door/nats/jetstream/ingest"
	"example.com/tribus/internal/door/nats/jetstream/settings"
	"example.com/tribus/internal/message"
)

// maxBatchBytes is about how much is copied with one sync.
const maxBatchBytes = 512 << 10

// copySome copies one batch, and moves next past what has been stored.
func (l *link) copySome(target *ingest.Stream, filter broker.Filter, batch *broker.Batch) error {
	defer batch.Reset()
	start := l.target.SourcePosition(l.key)
	// Another leader may have copied more, or a batch whose outcome was unknown may have been stored.
	l.next.Store(max(l.next.Load(), uint64(start)+1))
	previous, next := start, max(broker.Seq(l.next.Load()), l.origin.State().Last+1)
	c := copier{link: l, target: target, tally: target.NewTally()}
	var refusal error
	readErr := l.origin.ReadMatching(filter, broker.Seq(l.next.Load()), func(r *broker.Record) bool {
		var m message.Message
		var o broker.AppendOptions
		if m, o, refusal = c.convert(r); refusal != nil {
			return false
		}
		o.Source = broker.Source{Name: l.key, Previous: previous, Seq: r.Seq}
		batch.AppendWith(l.target, broker.AnyQueue, &m, &o)
		previous = r.Seq
		// After a failure a message at a time is enough to find out whether it has passed.
		if batch.Bytes() >= maxBatchBytes || l.failure.Load() != nil {
			next = r.Seq + 1
			return false
		}
		next = max(next, r.Seq+1)
		return true
	})
	var commitErr error
	if batch.Len() > 0 {
		commitErr = batch.Commit()
	}
	err := cmp.Or(commitErr, refusal, readErr)
	if err == nil {
		l.next.Store(uint64(next))
	} else if reached := l.target.SourcePosition(l.key); reached != start {
		l.next.Store(uint64(reached) + 1)
	}
	return err
}

// copier holds the buffers of one batch.
type copier struct {
	*link
	target                          *ingest.Stream
	tally                           *ingest.Tally
	subject, renamed, header, trace []byte
}

// convert returns a message as the target stores it, valid until the next call. It is always in NATS's
// dialect, or core subscribers would hear of it a second time.
func (c *copier) convert(r *broker.Record) (message.Message, broker.AppendOptions, error) {
	c.subject = api.AppendSubject(c.subject[:0], &r.Message)
	body, _ := r.PlainBody()
	m := message.Message{Subject: c.target.Rename(c.rename(c.subject)), Body: body}
	if c.mirror {
		c.header = r.AppendNATSHeader(c.header[:0])
	} else {
		afterOrigin := strings.IndexByte(c.key, ' ')
		c.trace = strconv.AppendUint(append(append(c.trace[:0], c.key[:afterOrigin]...), ' '), uint64(r.Seq), 10)
		c.trace = append(append(append(c.trace, c.key[afterOrigin:]...), ' '), c.subject...)
		c.header = header.From(c.header, &r.Message, header.StreamSource+":", header.AnyExpected, header.AnyBatch).
			AddBytes(header.StreamSource, c.trace).End()
	}
	m.Header = c.header

	o := c.target.Copied(&m)
	if c.target.Config.AllowRollup {
		o.Purge = ingest.EndedSchedule(&m)
	}
	if c.mirror {
		o.Seq, o.Time = r.Seq, r.Time
	} else if c.target.Config.AllowCounter {
		err := c.tally.Gather(&m, &o, c.source.Name, string(c.subject))
		return m, o, err
	}
	return m, o, nil
}

func (c *copier) rename(subject []byte) []byte {
	for _, t := range c.transforms {
		var matched bool
		if c.renamed, matched = t.Apply(c.renamed[:0], subject); matched {
			return c.renamed
		}
	}
	return subject
}

// Provenance returns the key of the source that a stored message was copied from, and its sequence
// there. The key is empty if it came from none of the stream's sources.
func Provenance(c *api.StreamConfig, m *message.Message) (key string, seq broker.Seq) {
	if len(c.Sources) == 0 {
		return "", 0
	}
	trace, _ := m.Get(header.StreamSource)
	name, rest, _ := strings.Cut(string(trace), " ")
	number, rest, _ := strings.Cut(rest, " ")
	n, err := strconv.ParseUint(number, 10, 62)
	// The separator in a key is escaped in a header.
	written := name + " " + strings.ReplaceAll(rest, "%0C", "\f")
	for _, s := range c.Sources {
		if key := settings.SourceKey(s); err == nil && strings.HasPrefix(written, key+" ") {
			return key, broker.Seq(n)
		}
	}
	return "", 0
}
