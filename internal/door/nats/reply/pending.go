package reply

import (
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/router"
)

// Answerer renders the answer to a command. To cost no allocation, it is a pointer or has no size.
type Answerer interface {
	// AppendAnswer appends the answer's body, or reports that none is to be sent. note is what was
	// given to [Pending.Answer]. It runs under the rules for the done of [broker.Batch.Submit].
	AppendAnswer(dst, note []byte, r *broker.Result) (body []byte, send bool)
}

// Narrator answers a command with any number of messages.
type Narrator interface {
	// Narrate sends them through out. It runs under the same rules as [Answerer.AppendAnswer].
	Narrate(out *router.Publisher, to []byte, r *broker.Result)
}

// Pending is what one connection has asked for since its last Flush. It copies whatever it is given.
type Pending struct {
	// Batch takes the commands. The Gatherer submits it.
	Batch *broker.Batch

	gatherer *Gatherer
	from     *connection
	answers  []answer
	// arena holds each answer's subject and note, one after another.
	arena    []byte
	requests []request
	// fenced means that what the connection sends next waits for the requests.
	fenced bool

	done func()
	out  *router.Publisher
	body []byte
}

type answer struct {
	// by and narrator are both nil if the note is the answer.
	by                      Answerer
	narrator                Narrator
	command                 int32
	subjectBytes, noteBytes int32
}

// maxKeptBytes keeps one burst from pinning memory in the pool.
const maxKeptBytes = 1 << 20

// Answer has a answer the command that was last added to the Batch, unless to is empty.
func (p *Pending) Answer(to []byte, a Answerer, note []byte) {
	if len(to) > 0 {
		p.add(to, a, note)
	}
}

// Observe is Answer for an a that must see the result even if to is empty.
func (p *Pending) Observe(to []byte, a Answerer) { p.add(to, a, nil) }

// Narrate has n answer the command that was last added to the Batch.
func (p *Pending) Narrate(to []byte, n Narrator) {
	p.add(to, nil, nil)
	p.answers[len(p.answers)-1].narrator = n
}

func (p *Pending) add(to []byte, a Answerer, note []byte) {
	p.answers = append(p.answers, answer{a, nil, int32(p.Batch.Len() - 1), int32(len(to)), int32(len(note))})
	p.arena = append(append(p.arena, to...), note...)
}

// Say sends an answer that needs no command, such as a refusal, in its turn among the others.
func (p *Pending) Say(to, body []byte) { p.Answer(to, nil, body) }

// Later runs a slow request off the connection's goroutine. It may block, and may send or publish
// through out, which is flushed when it returns. heldBytes is about how much memory it pins: a
// connection that is too far ahead of its requests is not read until they catch up.
func (p *Pending) Later(heldBytes int, run func(out *router.Publisher)) {
	p.requests = append(p.requests, request{run, requestOverheadBytes + heldBytes})
}

// Fence makes all that the connection sends after this message wait until its slow requests so far have
// run. p takes the rest of this message's work, and [Gatherer.Of] gives the next message another.
func (p *Pending) Fence() {
	c := p.from
	p.fenced, c.ahead, c.pending = true, append(c.ahead, p), nil
}

// Settled reports whether all that the connection has sent so far is applied and answered, so that
// a quick read may be answered on the spot.
func (p *Pending) Settled() bool {
	return p.empty() && len(p.from.ahead) == 0 && p.from.unfinished.Load() == 0
}

func (p *Pending) empty() bool {
	return p.Batch.Len() == 0 && len(p.answers) == 0 && len(p.requests) == 0
}

// finish runs once the batch is done.
func (p *Pending) finish() {
	p.sendAnswers()
	g, c := p.gatherer, p.from
	c.enqueue(g, p.requests)
	p.recycle()
	c.unfinished.Add(-1)
	g.work.Done()
}

func (p *Pending) sendAnswers() {
	results, arena := p.Batch.Results(), p.arena
	for _, a := range p.answers {
		end := a.subjectBytes + a.noteBytes
		m := router.Message{Subject: arena[:a.subjectBytes], Body: arena[a.subjectBytes:end]}
		arena = arena[end:]
		if a.narrator != nil {
			a.narrator.Narrate(p.out, m.Subject, &results[a.command])
			continue
		}
		if a.by != nil {
			body, send := a.by.AppendAnswer(p.body[:0], m.Body, &results[a.command])
			if !send || len(m.Subject) == 0 {
				continue
			}
			m.Body = body
			if cap(body) > cap(p.body) {
				p.body = make([]byte, 0, cap(body))
			}
		}
		p.out.Send(&m)
	}
	p.out.Flush()
}

func (p *Pending) recycle() {
	p.Batch.Reset()
	clear(p.answers)
	clear(p.requests)
	p.fenced = false
	p.from, p.answers, p.arena, p.requests = nil, p.answers[:0], p.arena[:0], p.requests[:0]
	if cap(p.arena) <= maxKeptBytes {
		p.gatherer.pendings.Put(p)
	}
}
