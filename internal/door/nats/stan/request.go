package stan

import (
	"bytes"
	"cmp"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/tribus/internal/router"
	"example.com/tribus/internal/subject"
)

// leaderWait is how long requests wait for an election. After that they are refused at once.
const leaderWait = 4 * time.Second

// request is one that may wait for the disk or for another client.
type request struct {
	router.Message
	out *router.Publisher
	// by is the tenure that serves it, if one does.
	by *tenure
}

// answer has reached the client's queue when it returns, and so goes before whatever is sent next.
//
// If the lead has passed meanwhile, the next leader may or may not know what was done. So there is no
// answer, as after a crash: a client that times out on a subscription asks to have it closed.
func (r request) answer(body []byte) {
	if len(r.Reply) > 0 && (r.by == nil || r.by.current()) {
		r.out.Send(&router.Message{Subject: r.Reply, Body: body})
		r.out.Flush()
	}
}

// slow returns a handler that has the leader run serve, off the connection's goroutine and after its
// earlier publishes, acks and requests. failure renders the answer if there is no leader.
func (s *Server) slow(serve func(*tenure, request), failure func(error) []byte) router.Handler {
	return func(p *router.Publisher, m *router.Message) bool {
		r := request{Message: router.Message{Subject: bytes.Clone(m.Subject), Reply: bytes.Clone(m.Reply), Body: bytes.Clone(m.Body)}}
		var deputy *router.Publisher
		if p.Origin() == "" {
			deputy = p.Deputy()
		}
		s.options.Gatherer.Of(p).Later(r.Weight(), func(out *router.Publisher) {
			r.out = out
			if !s.place(r, serve, deputy) {
				r.answer(failure(errNoLeader))
			}
		})
		return true
	}
}

// place serves r here or forwards it, and reports whether it could do either. deputy is nil for a
// request that has been forwarded already.
func (s *Server) place(r request, serve func(*tenure, request), deputy *router.Publisher) bool {
	for b := s.options.Broker; ; {
		news := s.news.next()
		if t := s.serving(); t != nil {
			if r.by = t; t.confirm() && t.runTask(func() { serve(t, r) }) {
				s.strandedSince.Store(nil)
				return true
			}
		} else if deputy == nil && !b.Leads() && b.Leader() != "" {
			return false
		} else if deputy != nil && s.forward(deputy, string(r.Subject), &r.Message) {
			deputy.Flush()
			s.strandedSince.Store(nil)
			return true
		}

		since := time.Now()
		if !s.strandedSince.CompareAndSwap(nil, &since) {
			since = *cmp.Or(s.strandedSince.Load(), &since)
		}
		select {
		case <-news:
		case <-time.After(leaderWait - time.Since(since)):
			return false
		case <-s.stopped:
			return true // unanswered, as if the server had already gone
		}
	}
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
