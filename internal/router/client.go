package router

import (
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/subject"
)

// ErrTooManySubscriptions refuses a subscription past a client's limit.
var ErrTooManySubscriptions = errors.New("too many subscriptions")

// Sink is where a client's deliveries go. Any goroutine may call it.
type Sink interface {
	// AppendHead appends the part of m's frame that comes before the body. The
	// router adds the body and a CRLF.
	AppendHead(dst []byte, sid string, m *Message) []byte

	Output
}

// Output is the bounded queue in front of a socket. Any goroutine may call it.
type Output interface {
	// Stage fixes the place of parts in the output without blocking. If it
	// returns true, they are in use until Push, which must follow.
	Stage(parts ...[]byte) (mustPush bool)
	Push()

	// Congested reports whether senders should hold back. NotifyRoom calls fn
	// once when they need not, and AwaitRoom waits for that, at most for limit.
	Congested() bool
	NotifyRoom(fn func()) (stop func())
	AwaitRoom(limit time.Duration)
}

// Client is one connection's subscriptions and its Publisher. Unless they say
// otherwise, its methods are for that connection's reading goroutine.
type Client struct {
	Publisher

	// NoEcho keeps what the client publishes from its own subscriptions.
	NoEcho bool
	// NoResponders means that it wants to be told when nobody takes a request.
	NoResponders bool

	outlet
	sink             Sink
	maxSubscriptions int
	subscriptions    map[string]*subscription // by sid; guarded by Router.mu
	unsettled        bool                     // has unsubscribed since the last Settle
}

// outlet is what publishers gather output for: a client or a link.
type outlet struct {
	output    Output
	seat      int // small and unique among open outlets
	gatherers gatherers
	delivered Meter
}

// open gives o a seat. It needs Router.mu.
func (o *outlet) open(r *Router, output Output) {
	o.output = output
	o.gatherers.left.L = &o.gatherers.mu
	if last := len(r.vacated) - 1; last >= 0 {
		o.seat, r.vacated = r.vacated[last], r.vacated[:last]
	} else {
		o.seat = r.seats
		r.seats++
	}
}

type subscription struct {
	client *Client
	sid    string
	next   atomic.Pointer[subscription]

	// A publisher counts a message first and then reads the limit, and
	// Unsubscribe does the reverse, so one of them sees the limit reached.
	offered atomic.Int64
	limit   atomic.Int64

	// Guarded by Router.mu.
	pattern  string
	node     *node // nil once removed
	group    *queueGroup
	previous *subscription
}

// NewClient adds a client that may hold maxSubscriptions at once, or any
// number if that is 0.
func (r *Router) NewClient(sink Sink, maxSubscriptions int) *Client {
	c := &Client{sink: sink, maxSubscriptions: maxSubscriptions}
	c.Publisher = Publisher{router: r, owner: c}
	r.mu.Lock()
	defer r.mu.Unlock()
	c.open(r, sink)
	c.lane = uint32(c.seat) + 1
	return c
}

// Subscribe starts a subscription, in a queue group unless queue is empty. If
// sid is in use, it does nothing.
func (c *Client) Subscribe(pattern, queue, sid []byte) error {
	// One allocation, which also puts the two that a delivery reads side by side.
	text := string(pattern) + string(sid)
	s := &subscription{client: c, pattern: text[:len(pattern)], sid: text[len(pattern):]}
	s.limit.Store(math.MaxInt64)

	r := c.router
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case c.maxSubscriptions > 0 && len(c.subscriptions) >= c.maxSubscriptions:
		return ErrTooManySubscriptions
	case c.subscriptions[s.sid] != nil:
		return nil
	case !subject.ValidPattern(s.pattern):
		return ErrInvalidPattern
	case c.subscriptions == nil:
		c.subscriptions = make(map[string]*subscription)
	}
	c.subscriptions[s.sid] = s
	r.stats.Subscribed++
	s.node = r.index.ensure(s.pattern)
	s.node.add(s, string(queue))
	c.subscriptionChanged(s, s.previous == nil)
	return nil
}

// Unsubscribe ends a subscription once it has had limit messages since it
// began: at once, if that is 0. It ignores an unknown sid.
func (c *Client) Unsubscribe(sid []byte, limit int) {
	c.unsettled = true
	c.router.mu.Lock()
	defer c.router.mu.Unlock()
	if s := c.subscriptions[string(sid)]; s != nil {
		c.limit(s, int64(limit))
	}
}

// UnsubscribeAll ends every subscription. It locks for one at a time, since
// a client can have enough of them to keep all others out for seconds.
func (c *Client) UnsubscribeAll() {
	c.unsettled = true
	c.router.mu.Lock()
	all := slices.Collect(maps.Values(c.subscriptions))
	c.router.mu.Unlock()
	for _, s := range all {
		c.router.mu.Lock()
		c.limit(s, 0)
		c.router.mu.Unlock()
	}
}

// limit needs Router.mu.
func (c *Client) limit(s *subscription, limit int64) {
	s.limit.Store(limit)
	if s.offered.Load() >= limit {
		c.remove(s)
	}
}

// remove takes s out of the index if it is still there. It needs Router.mu.
func (p *Publisher) remove(s *subscription) {
	if s.node == nil {
		return
	}
	delete(s.client.subscriptions, s.sid)
	p.router.stats.Unsubscribed++
	s.node.remove(s)
	p.router.index.prune(s.node)
	p.subscriptionChanged(s, s.node.first.Load() == nil)
	s.node = nil
}

// Write adds protocol text to the client's own output, in order with the
// messages it sends to itself.
func (c *Client) Write(text []byte) {
	w := c.workspace()
	own := w.parcelFor(&c.outlet)
	w.grew(own, append(own.bytes, text...))
}

// SendToSelf delivers m to one of the client's own plain subscriptions that
// match its subject, if there is one.
func (c *Client) SendToSelf(m *Message) {
	w := c.workspace()
	w.sent.update(c.router, m.Subject)
	w.message = *m
	for s := range subscribers(w.sent.nodes) {
		if s.client == c && s.group == nil && c.offer(s, &w.message) {
			break
		}
	}
	w.returnLoans()
}

// Settle makes what the client writes next a barrier. By the time it can read
// that, its earlier messages have been routed and their hooks have run, and it
// has been sent the last message of each subscription that it ended.
func (c *Client) Settle() {
	if c.unsettled || c.hasCallbacks() {
		c.Flush()
	}
	if c.unsettled {
		c.gatherers.awaitCurrent()
		c.unsettled = false
	}
}

// Close ends the client's subscriptions and settles it. The client is not used
// again.
func (c *Client) Close() {
	c.UnsubscribeAll()
	c.Settle()
	c.router.mu.Lock()
	defer c.router.mu.Unlock()
	c.router.vacated = append(c.router.vacated, c.seat)
}

// gatherers counts the publishers that hold output for a client. They are
// counted in two shifts, so that the client can wait for the present ones
// while others keep arriving. An RWMutex would hold up the newcomers, and two
// clients waiting at once could then deadlock their publishers.
type gatherers struct {
	mu     sync.Mutex
	left   sync.Cond
	shift  int
	counts [2]int
}

func (g *gatherers) enter() (shift int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.counts[g.shift]++
	return g.shift
}

func (g *gatherers) leave(shift int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.counts[shift]--; g.counts[shift] == 0 && shift != g.shift {
		g.left.Signal()
	}
}

func (g *gatherers) awaitCurrent() {
	g.mu.Lock()
	defer g.mu.Unlock()
	shift := g.shift
	g.shift ^= 1
	for g.counts[shift] > 0 {
		g.left.Wait()
	}
}
