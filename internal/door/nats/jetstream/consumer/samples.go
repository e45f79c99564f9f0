package consumer

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
)

// maxSamples bounds the deliveries that are being timed. Past it, no more are picked.
const maxSamples = 1 << 16

// samples times some deliveries until their acks, for sample_freq.
type samples struct {
	percent atomic.Int64

	mu          sync.Mutex
	deliveredAt map[broker.Seq]time.Time
}

// consider may pick a delivery.
func (s *samples) consider(seq broker.Seq, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.deliveredAt, seq)
	if rand.Int64N(100) < s.percent.Load() && len(s.deliveredAt) < maxSamples {
		if s.deliveredAt == nil {
			s.deliveredAt = map[broker.Seq]time.Time{}
		}
		s.deliveredAt[seq] = now
	}
}

// take returns when a message was delivered, if it was picked.
func (s *samples) take(seq broker.Seq) (at time.Time, picked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, picked = s.deliveredAt[seq]
	delete(s.deliveredAt, seq)
	return at, picked
}

// forget drops the deliveries that ended without an ack. It is for when nothing is in flight.
func (s *samples) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliveredAt = nil
}
