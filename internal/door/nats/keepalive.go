package nats

import (
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/door/nats/wire"
)

// keepalive pings a silent client, and ends its connection if it stays silent.
type keepalive struct {
	heard atomic.Bool  // something other than a PONG came since the last tick
	rtt   atomic.Int64 // the latest round trip, as a Duration

	mu         sync.Mutex
	timer      *time.Timer // nil once stopped
	unanswered int
	pingedAt   time.Time // of the oldest unanswered PING
}

func (k *keepalive) measure(sentAt time.Time) { k.rtt.Store(int64(time.Since(sentAt))) }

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
	if k.unanswered > 0 {
		k.measure(k.pingedAt)
	}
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
		if k.unanswered++; k.unanswered == 1 {
			k.pingedAt = time.Now()
		}
		c.Send(wire.PingFrame)
	default:
		_ = c.interrupt(wire.ErrStaleConnection)
		return
	}
	k.timer.Reset(c.server.options.PingInterval)
}
