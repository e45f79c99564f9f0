package backup

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/router"
)

var errStalled = errors.New("the client has stopped sending")

// upload reads the chunks that a client sends, each as a request. An empty one ends them, and its
// answer is the outcome.
type upload struct {
	ctx     context.Context
	replies *reply.Gatherer
	out     *router.Publisher
	chunks  chan router.Message

	// current is the chunk being read, which is answered when the next is wanted.
	current router.Message
	bytes   int
	err     error
}

// receive is the router handler.
func (u *upload) receive(p *router.Publisher, m *router.Message) bool {
	chunk := router.Message{Reply: slices.Clone(m.Reply), Body: slices.Clone(m.Body)}
	u.replies.Of(p).Later(len(chunk.Body), func(*router.Publisher) {
		select {
		case u.chunks <- chunk:
		case <-u.ctx.Done():
		}
	})
	return true
}

func (u *upload) Read(into []byte) (int, error) {
	if len(u.current.Body) == 0 && u.err == nil {
		u.answer(nil)
		select {
		case u.current = <-u.chunks:
			if u.bytes += len(u.current.Body); len(u.current.Body) == 0 {
				u.err = io.EOF
			}
		case <-time.After(patience):
			u.err = errStalled
		case <-u.ctx.Done():
			u.err = errShuttingDown
		}
	}
	n := copy(into, u.current.Body)
	u.current.Body = u.current.Body[n:]
	return n, u.err
}

// finish reads up to the chunk that ends the upload.
func (u *upload) finish() error {
	_, err := io.Copy(io.Discard, u)
	return err
}

func (u *upload) answer(body []byte) {
	if len(u.current.Reply) > 0 {
		u.out.Send(&router.Message{Subject: u.current.Reply, Body: body})
		u.out.Flush()
		u.current.Reply = nil
	}
}
