package ingest

import (
	"errors"
	"math/rand/v2"
	"strconv"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/message"
)

// A fast batch is a run of ordinary appends with one ack for many. This file takes its steps in as
// they arrive, and fast_acks.go answers each once it is synced and applied.
//
// Unless it allows gaps, a batch must store nothing after a message that is refused. The broker may
// refuse one when many more are on their way, so each append is made conditional on the one before,
// as if it were copied from a source.

const (
	maxFastBatches          = 50_000
	maxFastBatchesPerStream = 1000
	// chainPrefix cannot begin the name of a real source. A slot and the node follow it, so that
	// a topic remembers a bounded number of chains however its batches end.
	chainPrefix = "*fast"
)

// errNothingStored is the result of a step that has no message, or comes out of turn.
var errNothingStored = errors.New("nothing was stored")

type fastBatch struct {
	open   *openBatches[*fastBatch]
	stream *Stream
	id     string
	gapsOK bool

	// The mutex of open guards received, closed and chain.
	received uint64
	closed   bool
	chain    broker.Source

	acks fastAcks
}

func (in *Intake) publishFast(pending *reply.Pending, s *Stream, m *message.Message, replyTo []byte) error {
	if err := s.admit(m); err != nil {
		return err
	}
	step, valid := parseFastStep(replyTo)
	switch {
	case !s.Config.AllowBatched:
		return errFastDisabled
	case !valid:
		return errFastPattern
	case len(step.id) > maxBatchIDBytes:
		return errFastID
	}
	var o broker.AppendOptions
	refusal := errNothingStored
	if step.hasMessage() {
		refusal = s.directFast(m, &o)
	}

	in.fast.mu.Lock()
	defer in.fast.mu.Unlock()
	b, err := in.findFast(pending.Batch, s, &step)
	if err != nil {
		return err
	}
	if len(m.Header) > 0 && api.RequiresHigherLevel(m.Header) {
		in.fast.remove(s.Topic, b.id, b)
		return api.ErrRequiredLevel
	}
	switch {
	case !b.receive(&step):
		pending.Batch.Refuse(errNothingStored)
	case refusal != nil:
		b.closed = b.closed || step.hasMessage() && !b.gapsOK
		pending.Batch.Refuse(refusal)
	default:
		b.chain.Previous, b.chain.Seq = b.chain.Seq, b.chain.Seq+1
		o.Source = b.chain
		pending.Batch.AppendWith(s.Topic, broker.AnyQueue, m, &o)
	}
	pending.Narrate(replyTo, b)
	return nil
}

// directFast refuses what cannot be stored at once and in its turn.
func (s *Stream) directFast(m *message.Message, o *broker.AppendOptions) error {
	if s.Config.AllowCounter {
		return errFastUnsupported.With("a counter")
	}
	if len(m.Header) == 0 {
		return nil
	}
	var d directives
	if d.read(m); d.delayed() {
		return errFastUnsupported.With("a delay")
	}
	return s.direct(m, &d, o)
}

// findFast returns the batch that a step belongs to, and opens one for a first message.
func (in *Intake) findFast(commands *broker.Batch, s *Stream, step *fastStep) (*fastBatch, error) {
	switch b, found := in.fast.find(s.Topic, step.id); {
	case found:
		return b, nil
	case step.sentBefore() > 0:
		return nil, errFastUnknown
	case !in.fast.hasRoom(s.Topic):
		return nil, errTooManyFast
	}
	b := &fastBatch{open: &in.fast, stream: s, id: string(step.id), gapsOK: step.gapsOK, acks: fastAcks{every: step.ackEvery}}
	slot := in.fast.add(s.Topic, b.id, b, nil)
	if !b.gapsOK && !step.commits() {
		// The start is random, so that a straggler from the slot's last batch does not fit.
		b.chain = broker.Source{Name: chainPrefix + strconv.Itoa(slot) + in.chainSuffix, Seq: 1 + rand.N[broker.Seq](1<<48)}
		commands.SetSourcePosition(s.Topic, b.chain.Name, b.chain.Seq)
	}
	return b, nil
}

// receive reports whether a step comes in its turn.
func (b *fastBatch) receive(step *fastStep) bool {
	if _, fatal := step.gapAfter(b.received, b.gapsOK); fatal || b.closed {
		b.closed = true
		return false
	}
	b.received, b.closed = max(b.received, step.seq), step.commits()
	return true
}
