package redis

import (
	"context"
	"sync"

	goredis "github.com/redis/go-redis/v9"
)

// isFull reports whether a round trip takes no more commands.
func isFull(commands, bodyBytes int) bool { return commands >= 1024 || bodyBytes >= 4<<20 }

// A pipeline lets concurrent callers share round trips: what arrives during one
// goes in the next. No timer is involved, and a lone caller sends for itself.
type pipeline struct {
	client goredis.UniversalClient

	mu   sync.Mutex
	busy bool
	next *trip // nil if nobody waits
}

type trip struct {
	commands  []goredis.Cmder
	bodyBytes int
	done      chan struct{}
}

// run returns nil once each command has its outcome. If ctx ends first, they may
// still be sent.
func (p *pipeline) run(ctx context.Context, commands []goredis.Cmder, bodyBytes int) error {
	for {
		t, joined := p.join(commands, bodyBytes)
		if t == nil {
			p.send(ctx, commands)
			if t := p.take(); t != nil {
				go p.sendFrom(t)
			}
			return nil
		}
		select {
		case <-t.done:
			if joined {
				return nil
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// drain waits for the trips that have been asked for.
func (p *pipeline) drain() { _ = p.run(context.Background(), nil, 0) }

// join returns the trip to wait for, and whether it had room. With none under way
// it returns nil, and the caller must send and then take.
func (p *pipeline) join(commands []goredis.Cmder, bodyBytes int) (t *trip, joined bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.busy {
		p.busy = true
		return nil, false
	}
	if p.next == nil {
		p.next = &trip{done: make(chan struct{})}
	}
	if t = p.next; isFull(len(t.commands), t.bodyBytes) {
		return t, false
	}
	t.commands, t.bodyBytes = append(t.commands, commands...), t.bodyBytes+bodyBytes
	return t, true
}

// take returns the next trip, or nil if the pipeline is now idle.
func (p *pipeline) take() *trip {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.next
	p.next, p.busy = nil, t != nil
	return t
}

func (p *pipeline) sendFrom(t *trip) {
	for ; t != nil; t = p.take() {
		p.send(context.Background(), t.commands)
		close(t.done)
	}
}

func (p *pipeline) send(ctx context.Context, commands []goredis.Cmder) {
	pipe := p.client.Pipeline()
	_ = pipe.BatchProcess(ctx, commands...) // It only queues them.
	_, _ = pipe.Exec(ctx)                   // Each command keeps its own error.
}
