package ingest

import (
	"fmt"
	"strconv"
	"sync"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/router"
)

// fastAcks is how far a fast batch has got on disk. Every answer is made from it alone, so none can
// run ahead of a sync.
type fastAcks struct {
	// mu is needed because a batch may go on over a new connection. It guards the rest.
	mu    sync.Mutex
	every uint64
	// last is the last message that is dealt with, and acked the last that an ack named.
	last, acked uint64
	// stored is the stream's sequence of the last message that the batch added.
	stored broker.Seq
	ended  bool
	body   []byte
}

// Narrate answers one step, whose command is done.
func (b *fastBatch) Narrate(out *router.Publisher, to []byte, r *broker.Result) {
	step, _ := parseFastStep(to)
	a := &b.acks
	a.mu.Lock()
	defer a.mu.Unlock()
	say := func(body []byte) {
		if !b.stream.Config.NoAck {
			out.Send(&router.Message{Subject: to, Body: body})
		}
	}
	if a.ended {
		say(b.stream.appendRefusal(nil, errFastUnknown))
		return
	}

	gap, fatal := step.gapAfter(a.last, b.gapsOK)
	if gap {
		say(fmt.Appendf(nil, `{"type":"gap","last_seq":%d,"seq":%d}`, a.last+1, step.sentBefore()+1))
	}
	if fatal {
		say(b.commit())
		return
	}
	a.last = max(a.last, step.sentBefore())
	switch step.operation {
	case fastPing:
		a.advance()
		say(a.flowAck())
	case fastEnd:
		say(b.commit())
	default:
		b.answerMessage(say, &step, r)
	}
}

func (b *fastBatch) answerMessage(say func([]byte), step *fastStep, r *broker.Result) {
	a := &b.acks
	if step.operation == fastStart {
		say(a.flowAck())
	}
	// A batch that ends at its first message is answered as that message alone would be.
	if step.seq == 1 && !b.gapsOK && (r.Err != nil || r.Duplicate && step.commits()) {
		a.last = 1
		say(b.end(r))
		return
	}
	if r.Err != nil {
		say(fmt.Appendf(nil, `{"type":"err","seq":%d,"error":%s}`, step.seq, api.Encode(api.ErrStoreFailed.Or(r.Err))))
		if b.gapsOK && !step.commits() {
			a.last = step.seq
		} else {
			say(b.commit())
		}
		return
	}
	if a.last = step.seq; !r.Duplicate {
		a.stored = r.Seq
	}
	// As in nats-server, the last ack stands in for a flow ack only if its message was stored.
	if (r.Duplicate || !step.commits()) && a.advance() {
		say(a.flowAck())
	}
	if step.commits() {
		say(b.commit())
	}
}

// advance reports whether an ack is due. After a gap, one stands for all that were passed over.
func (a *fastAcks) advance() bool {
	if a.last-a.acked < a.every {
		return false
	}
	a.acked = a.last - a.last%a.every
	return true
}

// flowAck is valid until it is called again.
func (a *fastAcks) flowAck() []byte {
	a.body = strconv.AppendUint(append(a.body[:0], `{"type":"ack","seq":`...), a.acked, 10)
	a.body = append(strconv.AppendUint(append(a.body, `,"msgs":`...), a.every, 10), '}')
	return a.body
}

func (b *fastBatch) commit() []byte { return b.end(&broker.Result{Seq: b.acks.stored}) }

// end forgets the batch, and returns its last ack.
func (b *fastBatch) end(r *broker.Result) []byte {
	b.acks.ended = true
	b.open.mu.Lock()
	b.open.remove(b.stream.Topic, b.id, b)
	b.open.mu.Unlock()
	ack, _ := b.stream.AppendAnswer(nil, batchNote(b.id, b.acks.last), r)
	return ack
}
