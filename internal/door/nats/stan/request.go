package stan

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"example.com/tribus/internal/router"
	"example.com/tribus/internal/subject"
)

// request is one that may wait for the disk or for another client.
type request struct {
	body, reply []byte
	out         *router.Publisher
}

// answer has reached the client's queue when it returns, and so goes before whatever is sent next.
func (r request) answer(body []byte) {
	if len(r.reply) > 0 {
		r.out.Send(&router.Message{Subject: r.reply, Body: body})
		r.out.Flush()
	}
}

// slow returns a handler that runs serve off the connection's goroutine, after its earlier
// publishes, acks and requests.
func (s *Server) slow(serve func(request)) router.Handler {
	return func(p *router.Publisher, m *router.Message) bool {
		body, reply := bytes.Clone(m.Body), bytes.Clone(m.Reply)
		s.options.Gatherer.Of(p).Later(len(body)+len(reply), func(out *router.Publisher) {
			s.runTask(func() { serve(request{body, reply, out}) })
		})
		return true
	}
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
