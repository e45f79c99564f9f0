package outbox

import "time"

const (
	// congestedShare is the fraction of MaxPendingBytes, as a divisor, from
	// which senders are asked to hold back. The rest absorbs those that do not.
	congestedShare = 4

	// patience is how long a client may take nothing, as in a garbage
	// collection, and still be waited for.
	patience = time.Second
)

// Congested reports whether a sender that can hold back should do so. It takes
// no lock. A failed Outbox is not congested.
func (o *Outbox) Congested() bool { return o.congested.Load() }

// SetBehind makes an open Outbox congested however little is pending, for a protocol
// that can tell how far the other end has got.
func (o *Outbox) SetBehind(behind bool) {
	o.mu.Lock()
	o.behind = behind
	o.unlock()
}

// PendingBytes returns how much output the socket has yet to take.
func (o *Outbox) PendingBytes() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err != nil {
		return 0
	}
	return o.pendingBytes
}

// NotifyRoom calls fn once, as soon as the Outbox is not congested: at once if
// it is not now. fn must not block. It may still be called while stop runs or
// just after.
func (o *Outbox) NotifyRoom(fn func()) (stop func()) {
	o.mu.Lock()
	if o.roomWaiters == nil {
		o.roomWaiters = make(map[*func()]struct{})
	}
	o.roomWaiters[&fn] = struct{}{}
	o.unlock()
	return func() {
		o.mu.Lock()
		delete(o.roomWaiters, &fn)
		o.unlock()
	}
}

// AwaitRoom waits until the Outbox is not congested, for at most limit. It
// does not wait for a client that has stopped reading.
func (o *Outbox) AwaitRoom(limit time.Duration) {
	o.mu.Lock()
	limit = min(limit, patience-time.Since(o.progressAt))
	o.unlock()
	if limit <= 0 {
		return
	}
	room := make(chan struct{})
	defer o.NotifyRoom(func() { close(room) })()
	select {
	case <-room:
	case <-time.After(limit):
	}
}

// unlock releases mu, and publishes what changed under it.
func (o *Outbox) unlock() {
	congested := o.err == nil && (o.behind && !o.sealed || o.pendingBytes > o.limits.MaxPendingBytes/congestedShare)
	if congested != o.congested.Load() {
		o.congested.Store(congested)
	}
	if congested || o.roomWaiters == nil {
		o.mu.Unlock()
		return
	}
	waiters := o.roomWaiters
	o.roomWaiters = nil
	o.mu.Unlock()
	for fn := range waiters {
		(*fn)()
	}
}
