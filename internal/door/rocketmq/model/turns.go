package model

import (
	"context"
	"sync"

	"example.com/tribus/internal/broker"
)

// poppers has the turns of each group that has a pop under way.
type poppers struct {
	mu      sync.Mutex
	byGroup map[*broker.Group]*turns
}

// turns lets one of a group's pops at a time look for messages, so that a new one wakes no crowd.
type turns struct {
	pops int // guarded by poppers.mu
	// taken is full while a pop has the turn, and guards moved.
	taken chan struct{}
	moved chan struct{}
}

func (ps *poppers) join(g *broker.Group) (_ *turns, leave func()) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	t := ps.byGroup[g]
	if t == nil {
		if ps.byGroup == nil {
			ps.byGroup = map[*broker.Group]*turns{}
		}
		t = &turns{taken: make(chan struct{}, 1), moved: make(chan struct{})}
		ps.byGroup[g] = t
	}
	t.pops++
	return t, func() {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		if t.pops--; t.pops == 0 {
			delete(ps.byGroup, g)
		}
	}
}

func (ps *poppers) has(g *broker.Group) bool {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	return ps.byGroup[g] != nil
}

// take reports whether the caller got the turn, which it does at once if that is free.
func (t *turns) take(ctx context.Context) bool {
	select {
	case t.taken <- struct{}{}:
		return true
	default:
	}
	select {
	case t.taken <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// release passes the turn on, and returns a channel that is closed when another pop has got messages.
func (t *turns) release(gotMessages bool) <-chan struct{} {
	defer func() { <-t.taken }()
	if gotMessages {
		close(t.moved)
		t.moved = make(chan struct{})
	}
	return t.moved
}
