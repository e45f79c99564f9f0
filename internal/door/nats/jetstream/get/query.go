// Package get reads a stream's messages without a consumer: as JSON through the API, or as they are
// through direct get.
package get

import (
	"slices"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/subject"
)

type query struct {
	Seq       broker.Seq `json:"seq"`
	LastFor   string     `json:"last_by_subj"`
	NextFor   string     `json:"next_by_subj"`
	StartTime *time.Time `json:"start_time"`
	NoHeaders bool       `json:"no_hdr"`

	// These are for direct get alone.
	Batch     int        `json:"batch"`
	MaxBytes  int        `json:"max_bytes"`
	MultiLast []string   `json:"multi_last"`
	UpToSeq   broker.Seq `json:"up_to_seq"`
	UpToTime  *time.Time `json:"up_to_time"`
}

func (q *query) hasStart() bool {
	return q.Seq > 0 || q.LastFor != "" || q.NextFor != "" || q.StartTime != nil
}

func (q *query) contradicts() bool {
	return q.Seq > 0 && q.StartTime != nil || q.LastFor != "" && (q.Seq > 0 || q.StartTime != nil || q.NextFor != "")
}

func (q *query) start(t *broker.Topic) (broker.Seq, error) {
	if q.StartTime != nil {
		return t.SeqAt(api.UnixNanos(*q.StartTime))
	}
	return q.Seq, nil
}

// filterFor selects a pattern, or everything if that is empty. One that is not valid selects nothing.
func filterFor(pattern string) (broker.Filter, error) {
	switch {
	case pattern == "" || pattern == subject.AnyTail:
		return nil, nil
	case !subject.ValidPattern(pattern):
		return nil, broker.ErrNoMessage
	}
	return broker.Filter{pattern}, nil
}

// one visits the message that a query without a batch names, or returns broker.ErrNoMessage.
func (q *query) one(t *broker.Topic, visit func(*broker.Record)) error {
	filter, err := filterFor(q.LastFor + q.NextFor)
	if err != nil {
		return err
	}
	if q.LastFor != "" {
		return t.GetLast(filter, visit)
	}
	seq, err := q.start(t)
	if err != nil {
		return err
	}
	if q.NextFor == "" {
		return t.Get(seq, visit)
	}
	outcome := broker.ErrNoMessage
	if err := t.ReadMatching(filter, seq, func(r *broker.Record) bool {
		visit(r)
		outcome = nil
		return false
	}); err != nil {
		return err
	}
	return outcome
}

type storedMessage struct {
	Subject string     `json:"subject"`
	Seq     broker.Seq `json:"seq"`
	Header  []byte     `json:"hdrs,omitempty"`
	Body    []byte     `json:"data,omitempty"`
	Time    time.Time  `json:"time"`
}

// Message answers STREAM.MSG.GET.
func Message(b *broker.Broker, r *api.Request) (any, error) {
	var q query
	if err := r.Decode(&q); err != nil {
		return nil, err
	}
	if q.Batch > 0 || q.MaxBytes > 0 || !q.hasStart() || q.contradicts() {
		return nil, api.ErrBadRequest
	}
	t := api.FindStream(b, r.Args[0])
	if t == nil {
		return nil, api.ErrStreamNotFound
	}
	var response struct {
		Message *storedMessage `json:"message,omitempty"`
	}
	err := q.one(t, func(r *broker.Record) {
		body, _ := r.PlainBody()
		response.Message = &storedMessage{Subject: string(api.AppendSubject(nil, &r.Message)), Seq: r.Seq, Body: slices.Clone(body), Time: api.Time(r.Time)}
		if !q.NoHeaders {
			response.Message.Header = r.AppendNATSHeader(nil)
		}
	})
	return response, err
}
