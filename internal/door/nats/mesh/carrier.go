package mesh

import (
	"net"
	"sync"

	"example.com/tribus/internal/door/outbox"
	"example.com/tribus/internal/router"
)

const (
	// maxPendingBytes may wait for a node before its link is dropped. It has room
	// for two of the largest messages.
	maxPendingBytes = 160 << 20
	// Senders hold back while the node has yet to confirm windowBytes. A report of a
	// congested subscriber comes before the next confirmation, so however late it
	// is, no more than this lands on that subscriber meanwhile.
	windowBytes      = 6 << 20
	confirmStepBytes = 1 << 20

	// maxAheadBytes is how far a client may be ahead of the services that it
	// forwards to. They report their progress in steps of creditStepBytes.
	maxAheadBytes   = 4 << 20
	creditStepBytes = maxAheadBytes / 4

	maxKeptNewsBytes = 64 << 10
)

// carrier is the sending half of a link, and its router.Carrier.
type carrier struct {
	*outbox.Outbox
	ended chan struct{} // closed once nothing more is read

	// turn keeps anything from being staged between the taking of news and its
	// sending, and guards the next two.
	turn             sync.Mutex
	sent             []byte // the buffer of the latest news, for reuse
	unconfirmedBytes int

	mu          sync.Mutex     // guards the rest
	news        []byte         // interest frames not yet sent
	ahead       map[uint32]int // by lane; nil once the link has ended
	progress    sync.Cond
	barriers    map[uint64]chan struct{} // those that are waited for
	lastBarrier uint64
}

func newCarrier(conn net.Conn) *carrier {
	limits := outbox.Limits{MaxPendingBytes: maxPendingBytes, WriteDeadline: 2 * maxSilence}
	c := &carrier{
		Outbox: outbox.New(conn, limits), ended: make(chan struct{}),
		ahead: make(map[uint32]int), barriers: make(map[uint64]chan struct{}),
	}
	c.progress.L = &c.mu
	return c
}

func (*carrier) AppendDelivery(dst []byte, to *router.Address, m *router.Message) []byte {
	return appendDeliveryHead(dst, to, m)
}

func (*carrier) AppendForward(dst []byte, f router.Forwarding, m *router.Message) []byte {
	return appendForwardHead(dst, f, m)
}

func (c *carrier) Advertise(in router.Interest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.news = appendInterest(c.news, in)
}

// Stage puts the changes of interest so far ahead of parts.
func (c *carrier) Stage(parts ...[]byte) (mustPush bool) {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.mu.Lock()
	c.news, c.sent = c.sent[:0], c.news
	c.mu.Unlock()
	size := len(c.sent)
	for _, part := range parts {
		size += len(part)
	}
	c.countUnconfirmed(size)
	if len(c.sent) > 0 {
		if c.Outbox.Send(c.sent); cap(c.sent) > maxKeptNewsBytes {
			c.sent = nil
		}
	}
	return len(parts) > 0 && c.Outbox.Stage(parts...)
}

// confirm notes that the other node has handled that many more bytes.
func (c *carrier) confirm(bytes int) {
	c.turn.Lock()
	defer c.turn.Unlock()
	c.countUnconfirmed(-bytes)
}

func (c *carrier) countUnconfirmed(more int) {
	was := c.unconfirmedBytes >= windowBytes
	if c.unconfirmedBytes += more; was != (c.unconfirmedBytes >= windowBytes) {
		c.SetBehind(!was)
	}
}

// Send is Stage and Push.
func (c *carrier) Send(frame []byte) {
	if c.Stage(frame) {
		c.Push()
	}
}

func (c *carrier) AwaitService(lane uint32, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ahead != nil {
		c.ahead[lane] += bytes
	}
	for c.ahead[lane] >= maxAheadBytes {
		c.progress.Wait()
	}
}

func (c *carrier) credit(lane uint32, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ahead[lane] -= bytes
	c.progress.Broadcast()
}

// end frees those who wait for the other node, once no answer can come.
func (c *carrier) end() {
	close(c.ended)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ahead = nil
	c.progress.Broadcast()
}
