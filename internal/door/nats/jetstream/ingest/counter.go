package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/big"
	"slices"
	"sync"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

// A counter's total is the body of the last message on its subject. An increment reads that, and
// appends the sum on condition that it is still the last.

// CounterService takes the publishes for a counter stream that other nodes forward to its leader. An
// increment is right on any node, but under load a follower's would lose every race with the leader's.
const CounterService = "jetstream.counter"

// counterLocks make rivals for one counter take turns, instead of each trying until it wins.
type counterLocks [64]sync.Mutex

type counterBody struct {
	Value string `json:"val"`
}

type counter struct {
	total big.Int
	// sources holds the last total seen of each stream and subject that the counter gathers.
	sources map[string]map[string]string
}

// Tally works out the counter messages of one batch.
type Tally struct {
	topic    *broker.Topic
	counters map[string]*counter
}

// NewTally starts from the totals that the stream holds when each is first needed.
func (s *Stream) NewTally() *Tally { return &Tally{s.Topic, map[string]*counter{}} }

func parseNumber(text string) (*big.Int, bool) { return new(big.Int).SetString(text, 10) }

func (s *Stream) checkIncrement(m *message.Message, d *directives) error {
	if len(d.increment) == 0 {
		return nil
	}
	switch _, valid := parseNumber(string(d.increment)); {
	case !valid:
		return errIncrementInvalid
	case !s.Config.AllowCounter:
		return errCountersDisabled
	case len(m.Body) > 0:
		return errIncrementPayload
	case d.expectsPosition() || anySet(d.rollup, d.expectedStream):
		return errIncrementInvalid
	}
	return nil
}

// counterOf makes o conditional on what it reads from the stream.
func (t *Tally) counterOf(subject []byte, o *broker.AppendOptions) (*counter, error) {
	if c := t.counters[string(subject)]; c != nil {
		return c, nil
	}
	c, intact := &counter{}, true
	o.ExpectLastOnSubject = broker.Expected{Set: true}
	err := t.topic.GetLast(broker.Filter{string(subject)}, func(r *broker.Record) {
		o.ExpectLastOnSubject.Seq = r.Seq
		total, ok := totalOf(&r.Message)
		sources, _ := r.Get(header.CounterSources)
		if intact = ok && (len(sources) == 0 || json.Unmarshal(sources, &c.sources) == nil); intact {
			c.total.Set(total)
		}
	})
	if err != nil && !errors.Is(err, broker.ErrNoMessage) {
		return nil, err
	}
	if !intact {
		return nil, errCounterBroken
	}
	t.counters[string(subject)] = c
	return c, nil
}

func totalOf(m *message.Message) (*big.Int, bool) {
	var body counterBody
	if json.Unmarshal(m.Body, &body) != nil {
		return nil, false
	}
	return parseNumber(body.Value)
}

// add gives a checked increment the new total as its body, and returns that total.
func (t *Tally) add(m *message.Message, o *broker.AppendOptions) (string, error) {
	c, err := t.counterOf(m.Subject, o)
	if err != nil {
		return "", err
	}
	var d directives
	d.read(m)
	increment, ok := parseNumber(string(d.increment))
	if !ok {
		return "", errIncrementInvalid
	}
	return c.add(m, increment), nil
}

// Gather turns another stream's counter message into an increment by what has changed in it.
func (t *Tally) Gather(m *message.Message, o *broker.AppendOptions, stream, subject string) error {
	if _, found := m.Get(header.Increment); !found {
		return errIncrementMissing
	}
	theirs, ok := totalOf(m)
	if !ok {
		return errCounterBroken
	}
	c, err := t.counterOf(m.Subject, o)
	if err != nil {
		return err
	}
	if c.sources == nil {
		c.sources = map[string]map[string]string{}
	}
	if c.sources[stream] == nil {
		c.sources[stream] = map[string]string{}
	}
	increment := new(big.Int).Set(theirs)
	if before, ok := parseNumber(c.sources[stream][subject]); ok {
		increment.Sub(theirs, before)
	}
	c.sources[stream][subject] = theirs.String()
	m.Header = header.From(nil, m, header.Increment+":").Add(header.Increment, increment.String()).End()
	c.add(m, increment)
	return nil
}

func (c *counter) add(m *message.Message, increment *big.Int) string {
	total := c.total.Add(&c.total, increment).String()
	m.Body = api.Encode(counterBody{total})
	block := header.From(nil, m, header.CounterSources+":")
	if len(c.sources) > 0 {
		block = block.AddBytes(header.CounterSources, api.Encode(c.sources))
	}
	m.Header = block.End()
	return total
}

// Overtaken reports whether an append failed only because a counter changed after it was read.
func Overtaken(err error) bool {
	_, is := errors.AsType[*broker.WrongLastSeqError](err)
	return is
}

func (in *Intake) increment(pending *reply.Pending, s *Stream, m *message.Message, replyTo []byte) {
	own, to := message.Message{Subject: slices.Clone(m.Subject), Header: slices.Clone(m.Header)}, slices.Clone(replyTo)
	pending.Later(len(own.Subject)+len(own.Header), func(out *router.Publisher) {
		turn := &in.counters[crc32.ChecksumIEEE(own.Subject)%uint32(len(in.counters))]
		turn.Lock()
		defer turn.Unlock()
		for {
			if total, result := in.tryIncrement(s, own); !Overtaken(result.Err) {
				var note []byte
				if !result.Duplicate {
					note = fmt.Appendf(nil, `,"val":%q`, total)
				}
				s.acknowledge(out, to, note, &result)
				return
			}
		}
	})
}

func (in *Intake) tryIncrement(s *Stream, m message.Message) (string, broker.Result) {
	o := s.Copied(&m)
	total, err := s.NewTally().add(&m, &o)
	if err != nil {
		return "", broker.Result{Err: err}
	}
	batch := in.broker.NewBatch()
	batch.AppendWith(s.Topic, broker.AnyQueue, &m, &o)
	_ = batch.Commit() // The result holds the error.
	return total, batch.Results()[0]
}

// acknowledge answers a publish that was finished as a slow request.
func (s *Stream) acknowledge(out *router.Publisher, to, note []byte, r *broker.Result) {
	if len(to) > 0 {
		body, _ := s.AppendAnswer(nil, note, r)
		out.Send(&router.Message{Subject: to, Body: body})
	}
}
