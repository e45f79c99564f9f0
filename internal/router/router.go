// Package router carries core NATS messages from publishers to subscribers. It
// stores nothing.
//
// A [Client] is a connection: it subscribes, and its deliveries go to a [Sink].
// A [Handler] is a subscription inside the server. A [Publisher] is one
// goroutine's handle for sending, which gathers output until its Flush. A [Link]
// is another node of a cluster, whose subscribers count as this one's do.
//
// Invariants:
//  1. Routing a message takes no lock and allocates nothing. Subscribing costs
//     the same however many other subjects have subscribers, and never makes a
//     publisher wait.
//  2. A client gets one publisher's messages in the order they were sent.
//  3. A Flush fixes the place of its output at every client before any of them
//     can read it, so a reaction to a message does not overtake the message.
//  4. Once [Client.Settle] returns, nothing more is sent for a subscription
//     that the client has ended.
//  5. Handlers are not interest, and see only what is given to
//     [Publisher.Publish] on their own node.
//  6. A message crosses a link once at most, and goes no further.
//  7. Another node learns of a subscription before it gets any message that was
//     sent after it was made.
package router

import (
	"errors"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/subject"
)

// ErrInvalidPattern refuses a subscription that [subject.ValidPattern] rejects.
var ErrInvalidPattern = errors.New("invalid subject pattern")

// Message is a core NATS message. The router never keeps it or its bytes past
// the call it is given to. Subject and Reply go into a protocol line as they
// are, so the sender makes sure that they hold no blank or line break.
type Message struct {
	Subject []byte
	Reply   []byte // optional
	Header  []byte // a whole header block, or empty
	Body    []byte
}

// Router is one subject space. Its methods are safe for concurrent use.
type Router struct {
	index      index
	generation atomic.Uint64 // rises after each change to index
	workspaces sync.Pool
	links      snapshot[*Link]    // changed under mu
	services   snapshot[*service] // changed under mu

	mu      sync.Mutex // guards changes to index, and what follows
	watches map[string][]*watch
	seats   int   // how many client seats have been made
	vacated []int // seats free for reuse
	stats   Stats

	linksMade   uint64
	linkWatches snapshot[*func()]
}

// New returns a Router with no subscriptions.
func New() *Router {
	r := &Router{watches: make(map[string][]*watch)}
	r.generation.Store(1) // so that an empty match is stale
	r.workspaces.New = func() any { return new(workspace) }
	return r
}

// Handler receives a published message on the publisher's goroutine, after the
// client subscriptions have. m and its bytes are valid only during the call and
// must not be changed.
//
// It returns whether it took the message. One that declines is no delivery, so
// a request that nobody else gets is answered with "no responders".
//
// It may use p for anything but Publish and Flush. While it runs, the output
// that p has gathered waits, so slow work belongs in the hook of a [Local], or
// after [Publisher.Dispatch].
type Handler func(p *Publisher, m *Message) (taken bool)

// Handle subscribes h to pattern. A publish that is under way when stop is
// called may still reach h.
func (r *Router) Handle(pattern string, h Handler) (stop func(), err error) {
	if !subject.ValidPattern(pattern) {
		return nil, ErrInvalidPattern
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.index.ensure(pattern)
	n.handlers.add(&h)
	r.generation.Add(1)

	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		n.handlers.remove(&h)
		r.index.prune(n)
		r.generation.Add(1)
	}), nil
}
