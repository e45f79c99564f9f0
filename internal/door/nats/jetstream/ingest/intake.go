package ingest

import (
	"bytes"
	"math"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

// Intake takes the publishes of every stream. It is safe for concurrent use.
type Intake struct {
	broker   *broker.Broker
	replies  *reply.Gatherer
	mux      *api.Mux
	atomic   openBatches[*batch]
	fast     openBatches[*fastBatch]
	counters counterLocks
	// chainSuffix keeps this node's fast batches apart from those of others. It is empty on a single node.
	chainSuffix string
}

// New returns an Intake, which must be closed.
func New(b *broker.Broker, replies *reply.Gatherer, mux *api.Mux) *Intake {
	in := &Intake{
		broker: b, replies: replies, mux: mux,
		atomic: openBatches[*batch]{maxTotal: maxAtomicBatches, maxPerStream: maxAtomicBatchesPerStream},
		fast:   openBatches[*fastBatch]{maxTotal: maxFastBatches, maxPerStream: maxFastBatchesPerStream},
	}
	if node := b.Cluster(); node != nil {
		in.chainSuffix = " " + node.Name()
	}
	return in
}

// Close forgets the batches that are open.
func (in *Intake) Close() {
	in.atomic.close()
	in.fast.close()
}

// Publish stores a message that a stream has captured, and has it acknowledged. It is for a router
// handler. An ordinary publish allocates nothing and takes no lock.
func (in *Intake) Publish(p *router.Publisher, s *Stream, published *router.Message) {
	if s.Config.AllowCounter && !s.Topic.Leads() && p.Forward(s.Topic.Leader(), CounterService, published) {
		return
	}
	pending, replyTo := in.replies.Of(p), published.Reply
	if s.Config.NoAck {
		replyTo = nil
	}
	m := message.Message{Subject: s.Rename(published.Subject), Header: published.Header, Body: published.Body}
	var err error
	switch {
	case s.Config.Sealed:
		err = api.ErrSealed
	case s.Config.AllowSchedules && !in.mayJudgeCancel(p, s, &m):
		err = api.ErrUnavailable
	case bytes.HasSuffix(published.Reply, []byte(fastSuffix)):
		err = in.publishFast(pending, s, &m, published.Reply)
	case len(m.Header) > 0 || s.Config.AllowCounter:
		err = in.publishDirected(pending, s, &m, replyTo)
	default:
		pending.Batch.Append(s.Topic, broker.AnyQueue, &m)
		pending.Answer(replyTo, s, nil)
	}
	if err != nil && len(replyTo) > 0 {
		pending.Say(replyTo, s.appendRefusal(nil, err))
	}
}

// admit checks the size of a message, and may give it a new header block.
func (s *Stream) admit(m *message.Message) error {
	dropStatus(m)
	if limit := int(s.Config.MaxMsgSize); limit > 0 && len(m.Header)+len(m.Body) > limit {
		return api.ErrMessageTooLarge
	}
	if len(m.Header) > math.MaxUint16 {
		return errHeaderTooLarge
	}
	return nil
}

func (in *Intake) publishDirected(pending *reply.Pending, s *Stream, m *message.Message, replyTo []byte) error {
	if err := s.admit(m); err != nil {
		return err
	}
	var d directives
	d.read(m)
	if len(d.batchID) > 0 {
		return in.publishInBatch(pending, s, *m, replyTo)
	}
	var o broker.AppendOptions
	if err := s.direct(m, &d, &o); err != nil {
		return err
	}
	if s.Config.AllowCounter {
		in.increment(pending, s, m, replyTo)
		return nil
	}
	pending.Batch.AppendWith(s.Topic, broker.AnyQueue, m, &o)
	pending.Answer(replyTo, s, nil)
	return nil
}

// Overhear stores a core publish in a topic that is no stream. Since nobody can be told of a refusal,
// only the headers that cannot cause one count: an id, and a delay if it is valid.
func (in *Intake) Overhear(p *router.Publisher, t *broker.Topic, published *router.Message) {
	m := message.Message{Subject: published.Subject, Header: published.Header, Body: published.Body}
	var o broker.AppendOptions
	if len(m.Header) > 0 {
		dropStatus(&m)
		var d directives
		d.read(&m)
		o.ID = d.id
		o.HoldUntil, _ = d.holdUntil(&m)
	}
	in.replies.Of(p).Batch.AppendWith(t, broker.AnyQueue, &m, &o)
}

// dropStatus keeps a consumer from taking a message for one of the server's own.
func dropStatus(m *message.Message) {
	if header.HasStatus(m.Header) {
		m.Header = header.From(nil, m).End()
	}
}
