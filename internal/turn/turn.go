// Package turn has a lock that may be held while a disk or another node is awaited.
package turn

import "sync"

// A Lock is a sync.Mutex for which a test's fake clock counts waiting as being asleep, and so moves on.
// The zero value is unlocked.
type Lock struct {
	mu    sync.Mutex
	freed sync.Cond
	held  bool
}

// Lock waits for its turn.
func (l *Lock) Lock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.freed.L == nil {
		l.freed.L = &l.mu
	}
	for l.held {
		l.freed.Wait()
	}
	l.held = true
}

// Unlock ends a turn.
func (l *Lock) Unlock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = false
	l.freed.Signal()
}
