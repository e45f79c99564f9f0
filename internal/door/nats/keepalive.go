package nats

import (
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/door/nats/wire"
)

// keepalive pings a silent client, and ends its connection if it stays silent.
type keepalive struct {
	heard atomic.Bool // something other than a PONG came since the last tick

	mu         sync.Mutex
	timer      *time.Timer // nil once stopped
	unanswered int
}

func (k *keepalive) start(c *conn) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.timer = time.AfterFunc(c.server.options.PingInterval, func() { k.tick(c) })
}

func (k *keepalive) stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.timer.Stop()
	k.timer = nil
}

func (k *keepalive) answered() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.unanswered = 0
	k.heard.Store(false)
}

func (k *keepalive) tick(c *conn) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.timer == nil:
		return
	case k.heard.Swap(false):
	case k.unanswered < c.server.options.MaxPingsOut:
		k.unanswered++
		c.Send(wire.PingFrame)
	default:
		_ = c.interrupt(wire.ErrStaleConnection)
		return
	}
	k.timer.Reset(c.server.options.PingInterval)
}
