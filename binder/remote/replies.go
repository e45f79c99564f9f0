package remote

import (
	"context"
	"sync"
)

// replies matches the answers on a link to those who wait for them. The zero
// value is ready to use.
type replies[T any] struct {
	mu      sync.Mutex
	lastID  uint64
	waiting map[uint64]chan T
	spare   sync.Pool // of empty channels
}

// expect returns a new id. Either await or forget must follow.
func (r *replies[T]) expect() (id uint64, reply chan T) {
	reply, ok := r.spare.Get().(chan T)
	if !ok {
		reply = make(chan T, 1)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting == nil {
		r.waiting = make(map[uint64]chan T)
	}
	r.lastID++
	r.waiting[r.lastID] = reply
	return r.lastID, reply
}

// answer drops a value that nobody waits for any more.
func (r *replies[T]) answer(id uint64, value T) {
	if reply := r.forget(id); reply != nil {
		reply <- value
	}
}

func (r *replies[T]) forget(id uint64) chan T {
	r.mu.Lock()
	defer r.mu.Unlock()
	reply := r.waiting[id]
	delete(r.waiting, id)
	return reply
}

// await reports false if ctx ended with no answer, or if abandon was called.
func (r *replies[T]) await(ctx context.Context, id uint64, reply chan T) (value T, answered bool) {
	select {
	case value, answered = <-reply:
	case <-ctx.Done():
		if r.forget(id) == nil {
			value, answered = <-reply
		}
	}
	if answered {
		r.spare.Put(reply)
	}
	return value, answered
}

// abandon ends every wait that has begun.
func (r *replies[T]) abandon() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, reply := range r.waiting {
		close(reply)
	}
	clear(r.waiting)
}
