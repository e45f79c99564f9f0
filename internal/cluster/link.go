package cluster

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"example.com/tribus/internal/cluster/peer"
)

const (
	linkService = "raft"

	// A node that has not been heard for silentAfter counts as away, and after deadAfter its connections
	// are replaced: TCP can take minutes to recover from a partition by itself.
	silentAfter = time.Second
	deadAfter   = 3 * time.Second

	minRedialDelay = 25 * time.Millisecond
	maxRedialDelay = 500 * time.Millisecond

	// maxQueuedBytes is how much may wait for one node. Past it frames are dropped, and sent again later.
	maxQueuedBytes = 64 << 20
	maxKeptBytes   = 4 << 20
)

// A link carries frames to one node, over a connection that this one dials and only writes to. The
// other's frames come the same way (receive.go).
type link struct {
	node   *Node
	name   string
	ctx    context.Context
	cancel context.CancelFunc
	// wake says that there are frames, and arrived that the node has just been in touch.
	wake, arrived chan struct{}

	mu        sync.Mutex
	connected bool
	queued    []byte
	contact   contact
	// refusal is why the node has not taken this one for a member, in every attempt since refusedAt.
	refusal   error
	refusedAt time.Time
}

func newLink(n *Node, name string) *link {
	l := &link{node: n, name: name, wake: make(chan struct{}, 1), arrived: make(chan struct{}, 1)}
	l.ctx, l.cancel = context.WithCancel(n.ctx)
	return l
}

func (l *link) lastContact() contact {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.contact
}

func (l *link) send(kind byte, shard Shard, appendBody func([]byte) []byte) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	taken := l.connected && len(l.queued) < maxQueuedBytes
	if taken {
		l.queued = appendFrame(l.queued, kind, shard, appendBody)
	}
	return taken
}

func (l *link) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.queued) > 0 {
		signal(l.wake)
	}
}

func (l *link) run() {
	for delay := minRedialDelay; ; delay = min(2*delay, maxRedialDelay) {
		ctx, cancel := context.WithTimeout(l.ctx, deadAfter)
		conn, err := l.node.options.Network.Dial(ctx, l.name, linkService)
		cancel()
		l.dialed(err)
		if err == nil {
			l.write(conn)
			delay = minRedialDelay
		}
		select {
		case <-time.After(delay):
		case <-l.arrived:
		case <-l.ctx.Done():
			return
		}
	}
}

func (l *link) dialed(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connected, l.queued = err == nil, nil
	if refused := (*peer.RefusedError)(nil); !errors.As(err, &refused) {
		err = nil
	} else if l.refusal == nil {
		l.refusedAt = time.Now()
	}
	l.refusal = err
}

// write returns when the connection fails, or the node has not heard from it for too long.
func (l *link) write(conn net.Conn) {
	defer l.dialed(net.ErrClosed)
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	l.node.spawn(func() {
		_, _ = conn.Read(make([]byte, 1)) // Nothing comes but the end.
		cancel()
	})
	l.node.spawn(func() {
		for sleep(ctx, deadAfter) && time.Since(l.lastContact().heardUsAt) < deadAfter {
		}
		cancel()
	})
	var frames []byte
	for {
		select {
		case <-l.wake:
		case <-ctx.Done():
			return
		}
		if cap(frames) > maxKeptBytes {
			frames = nil
		}
		l.mu.Lock()
		frames, l.queued = l.queued, frames[:0]
		l.mu.Unlock()
		if _, err := conn.Write(frames); err != nil {
			return
		}
	}
}
