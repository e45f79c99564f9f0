package stan

import (
	"bytes"
	"cmp"
	"errors"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/router"
	"example.com/tribus/internal/subject"
)

const (
	// leaderWait is how long requests wait for an election. After that they are refused at once.
	leaderWait = 4 * time.Second
	// maxHops bounds the changes of leader that one request follows.
	maxHops = 16
)

// request is one that may wait for the disk or for another client.
type request struct {
	subject, reply, body []byte
	out                  *router.Publisher
	// hops counts the times that it has been forwarded.
	hops byte
	// begun means that a leader was deposed while serving it, so it may be done already.
	begun bool
}

// A procedure serves one kind of request. It answers only if it succeeds.
type procedure func(*tenure, request) error

func newRequest(p *router.Publisher, m *router.Message) request {
	r := request{subject: bytes.Clone(m.Subject), reply: bytes.Clone(m.Reply), body: bytes.Clone(m.Body)}
	if p.Origin() != "" && len(m.Header) == 2 {
		r.hops, r.begun = m.Header[0], m.Header[1] != 0
	}
	return r
}

// onward returns the message that newRequest reads at the next node.
func (r request) onward() *router.Message {
	header := []byte{r.hops + 1, 0}
	if r.begun {
		header[1] = 1
	}
	return &router.Message{Subject: r.subject, Reply: r.reply, Header: header, Body: r.body}
}

// answer has reached the client's queue when it returns, and so goes before whatever is sent next.
func (r request) answer(body []byte) {
	if len(r.reply) > 0 {
		r.out.Send(&router.Message{Subject: r.reply, Body: body})
		r.out.Flush()
	}
}

// slow returns a handler that has the leader run serve, off the connection's goroutine and after its
// earlier publishes, acks and requests. failure renders an error as an answer.
func (s *Server) slow(serve procedure, failure func(error) []byte) router.Handler {
	return func(p *router.Publisher, m *router.Message) bool {
		r, deputy := newRequest(p, m), p.Deputy()
		s.options.Gatherer.Of(p).Later(m.Weight(), func(out *router.Publisher) {
			r.out = out
			// In doubt there is no answer, as after a crash: a client that times out on a
			// subscription asks to have it closed.
			if err := s.place(r, serve, deputy); err != nil && !errors.Is(err, broker.ErrOutcomeUnknown) {
				r.answer(failure(err))
			}
		})
		return true
	}
}

// place serves r here, or forwards it to the leader through deputy.
func (s *Server) place(r request, serve procedure, deputy *router.Publisher) error {
	for {
		news := s.news.next()
		if t := s.serving(); t != nil && t.confirm() {
			s.strandedSince.Store(nil)
			var err error
			ran := t.runTask(func() { err = serve(t, r) })
			if ran && (err == nil || errors.Is(err, broker.ErrOutcomeUnknown) || t.current()) {
				return err
			}
			r.begun = r.begun || ran
		}
		// A node that was taken for the leader asks who is, or two could pass r back and forth.
		informed := r.hops == 0 || r.hops < maxHops && s.registry.refresh() == nil
		if informed && s.forward(deputy, string(r.subject), r.onward()) {
			s.strandedSince.Store(nil)
			deputy.Flush()
			return nil
		}
		select {
		case <-news:
		case <-time.After(leaderWait - s.strandedFor()):
			return errNoLeader
		case <-s.stopped:
			return nil // It goes unanswered, as if the server had already gone.
		}
	}
}

// strandedFor returns how long requests have had no leader to go to.
func (s *Server) strandedFor() time.Duration {
	now := time.Now()
	s.strandedSince.CompareAndSwap(nil, &now)
	return now.Sub(*cmp.Or(s.strandedSince.Load(), &now))
}

// answerEnd answers a request to end something. missing is its error when there is no such thing.
func (t *tenure) answerEnd(r request, err, missing error, success []byte) error {
	if !t.current() {
		return errNoLeader // The next leader may have taken it up before it ended here.
	}
	if err != nil && (!r.begun || !errors.Is(err, missing)) {
		return err
	}
	r.answer(success)
	return nil
}

// forward sends m to the leader, and reports whether that is another node with a link to this one.
func (s *Server) forward(p *router.Publisher, service string, m *router.Message) bool {
	return p.Forward(s.options.Broker.Leader(), service, m)
}

// maxNameBytes bounds each id, name and subject that a client can have us keep.
const maxNameBytes = 500

func validID(id string) bool {
	return id != "" && len(id) <= maxNameBytes && !strings.ContainsFunc(id, func(c rune) bool {
		return c != '-' && c != '_' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
	})
}

func validName(name string) bool { return len(name) <= maxNameBytes && utf8.ValidString(name) }

// validSubject reports whether text is safe to store, and to put in a protocol line.
func validSubject(text string) bool { return validName(text) && subject.IsLiteral(text) }

func validChannel(name string) bool { return validSubject(name) && !strings.ContainsAny(name, "*>/") }
