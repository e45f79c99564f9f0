package running

import (
	"sync"
	"sync/atomic"
)

// A Pool runs jobs on goroutines that it starts as they are needed and then
// keeps, so that a job does not pay for growing a new stack. Add and Close are
// for one goroutine at a time.
type Pool[T any] struct {
	run        func(T)
	waiting    chan T
	unfinished atomic.Int64

	started, limit int64
	workers        sync.WaitGroup
}

// NewPool returns a pool that runs up to workers jobs at once, in the order they
// were added, while up to queue more wait.
func NewPool[T any](workers, queue int, run func(T)) *Pool[T] {
	return &Pool[T]{run: run, waiting: make(chan T, queue), limit: int64(workers)}
}

// Add never waits. It reports false if the queue is full.
func (p *Pool[T]) Add(job T) bool {
	if p.unfinished.Add(1) > p.started && p.started < p.limit {
		p.started++
		p.workers.Go(p.work)
	}
	select {
	case p.waiting <- job:
		return true
	default:
		p.unfinished.Add(-1)
		return false
	}
}

func (p *Pool[T]) work() {
	for job := range p.waiting {
		p.run(job)
		p.unfinished.Add(-1)
	}
}

// Close returns once every job has run.
func (p *Pool[T]) Close() {
	close(p.waiting)
	p.workers.Wait()
}
