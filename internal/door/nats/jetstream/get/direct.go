package get

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/router"
)

const directPrefix = api.Prefix + "DIRECT.GET."

// DirectPattern matches the requests that [Direct] handles.
const DirectPattern = directPrefix + ">"

// status is a refusal, which direct get sends as an empty message.
type status struct {
	code int
	text string
}

func (s status) Error() string { return s.text }

var (
	errNotFound       = status{404, "Message Not Found"}
	errNoResults      = status{404, "No Results"}
	errEmpty          = status{408, "Empty Request"}
	errMalformed      = status{408, "Malformed Request"}
	errBadRequest     = status{408, "Bad Request"}
	errLevel          = status{412, "Required Api Level"}
	errTooManyResults = status{413, "Too Many Results"}
	errUnavailable    = status{503, api.ErrUnavailable.Description}
)

// Direct returns the handler of direct gets. find returns the topic that answers for a stream, and
// its own name as one, or nil.
func Direct(b *broker.Broker, replies *reply.Gatherer, find func(stream []byte) (*broker.Topic, string)) router.Handler {
	clustered := b.Cluster() != nil
	return func(p *router.Publisher, m *router.Message) bool {
		stream, subject, _ := bytes.Cut(m.Subject[len(directPrefix):], []byte{'.'})
		a := answer{to: m.Reply, out: p}
		if a.topic, a.stream = find(stream); a.topic == nil || len(m.Reply) == 0 {
			return a.topic != nil
		}
		if err := a.parse(m, subject); err != nil {
			a.refuse(err)
		} else if pending := replies.Of(p); !clustered && pending.Settled() && a.quick() {
			a.send()
		} else {
			later := a
			later.to = slices.Clone(m.Reply)
			if clustered {
				pending.Batch.Refresh(a.topic)
				pending.Observe(nil, &later)
			}
			pending.Later(len(m.Subject)+len(m.Body), func(out *router.Publisher) {
				later.out = out
				later.send()
			})
		}
		return true
	}
}

// answer is a direct get on its way to being answered.
type answer struct {
	query
	topic  *broker.Topic
	stream string
	to     []byte
	out    *router.Publisher
	// stale is whether this node could not catch up with the stream.
	stale bool
}

// AppendAnswer notes how catching up went.
func (a *answer) AppendAnswer(dst, _ []byte, r *broker.Result) ([]byte, bool) {
	a.stale = r.Err != nil
	return dst, false
}

func (a *answer) parse(m *router.Message, subject []byte) error {
	if api.RequiresHigherLevel(m.Header) {
		return errLevel
	}
	if len(m.Body) > 0 {
		var q query
		if json.Unmarshal(m.Body, &q) != nil {
			return errMalformed
		}
		a.query = q
	}
	multi := len(a.MultiLast) > 0
	switch {
	case len(subject) > 0 && (a.hasStart() || multi || a.Batch != 0 || a.UpToSeq != 0 || a.UpToTime != nil):
		return errBadRequest
	case len(subject) > 0:
		a.LastFor = string(subject)
	case !a.hasStart() && !multi:
		return errEmpty
	case a.contradicts(), a.LastFor != "" && a.Batch > 0, multi && a.LastFor+a.NextFor != "", a.UpToSeq > 0 && a.UpToTime != nil:
		return errBadRequest
	}
	return nil
}

// quick reports whether the answer is one message that is found without a search.
func (a *answer) quick() bool {
	return a.Batch == 0 && len(a.MultiLast) == 0 && a.NextFor == "" && !bytes.ContainsAny([]byte(a.LastFor), "*>")
}

func (a *answer) send() {
	var err error
	switch {
	case a.stale:
		err = errUnavailable
	case len(a.MultiLast) > 0:
		err = a.sendLastOfEach()
	case a.Batch != 0:
		err = a.sendBatch()
	default:
		err = a.one(a.topic, func(r *broker.Record) { a.sendMessage(r, nil) })
	}
	if err != nil {
		a.refuse(err)
	}
}

var headerBuffers = sync.Pool{New: func() any { return new([]byte) }}

// sendMessage returns what the message counts for against max_bytes.
func (a *answer) sendMessage(r *broker.Record, in *progress) int {
	body, _ := r.PlainBody()
	m := router.Message{Subject: a.to, Body: body}
	if !a.NoHeaders {
		buffer := headerBuffers.Get().(*[]byte)
		defer headerBuffers.Put(buffer)
		var subject [128]byte
		block := header.From(*buffer, &r.Message).AddPlace(a.stream, api.AppendSubject(subject[:0], &r.Message), uint64(r.Seq), r.Time)
		if in != nil {
			block = block.AddNumber(header.NumPending, in.pending).AddNumber(header.LastSequence, uint64(in.last))
		}
		m.Header = block.End()
		*buffer = m.Header
	}
	if a.out.Send(&m); in != nil {
		in.unflushedBytes += len(m.Subject) + len(m.Header) + len(m.Body)
	}
	return len(r.Subject) + len(r.Header) + len(body)
}

func (a *answer) refuse(err error) {
	s, known := errors.AsType[status](err)
	if errors.Is(err, broker.ErrNoMessage) {
		s = errNotFound
	} else if !known {
		s = status{500, err.Error()}
	}
	a.sendStatus(s)
}

func (a *answer) sendStatus(s status, fields ...wire.Field) {
	a.out.Send(&router.Message{Subject: a.to, Header: wire.AppendStatus(nil, s.code, s.text, fields...)})
}
