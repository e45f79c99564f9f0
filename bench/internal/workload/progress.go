package workload

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"example.com/tribus/bench/internal/rawnats"
)

// progress lets one goroutine follow how many messages a subscriber has checked.
type progress struct {
	checked atomic.Int64
	moved   chan struct{}
}

func newProgress() *progress { return &progress{moved: make(chan struct{}, 1)} }

func (p *progress) report(checked int) {
	p.checked.Store(int64(checked))
	p.signal()
}

func (p *progress) signal() {
	select {
	case p.moved <- struct{}{}:
	default:
	}
}

// await returns once the subscriber has checked count messages.
func (p *progress) await(ctx context.Context, count int) error {
	for p.checked.Load() < int64(count) {
		select {
		case <-p.moved:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(rawnats.Patience):
			return fmt.Errorf("deliveries stopped after %d messages, want %d", p.checked.Load(), count)
		}
	}
	return nil
}

// coreWindowBytes keeps a core run far below the point at which a server stalls
// the publisher or cuts off a subscriber.
const coreWindowBytes = 4 << 20

// publishPaced sends count messages in steps, never further than the window ahead
// of any subscriber, and returns when every subscriber has checked them all.
func publishPaced(ctx context.Context, count, bodyBytes int, send func(from, to int) error, subscribers ...*progress) error {
	awaitAll := func(checked int) error {
		for _, subscriber := range subscribers {
			if err := subscriber.await(ctx, checked); err != nil {
				return err
			}
		}
		return nil
	}
	window := coreWindowBytes / bodyBytes
	step := window / 8
	for from := 0; from < count; from += step {
		to := min(from+step, count)
		if err := awaitAll(to - window); err != nil {
			return err
		}
		if err := send(from, to); err != nil {
			return err
		}
	}
	return awaitAll(count)
}
