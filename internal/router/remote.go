package router

import (
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/subject"
)

// patience is how long publishers give way to subscribers that another node has
// reported congested. Any that still are by then may have stopped reading.
const patience = time.Second

// Interest is what one node tells another of its subscriptions to one pattern:
// those in one queue group, or in none.
type Interest struct {
	Pattern, Queue string
	// Members is 0 once they have all ended. Plain subscriptions count as 1.
	Members int
	// Congested means that all of them are far behind.
	Congested bool
}

type remoteKey struct{ pattern, queue string }

// remote is an Interest of another node.
type remote struct {
	link       *Link
	node       *node
	queue      string
	queueBytes []byte
	members    atomic.Int32
	lag        atomic.Pointer[remoteLag] // nil unless they are congested
}

// remoteLag is one spell of congestion on another node.
type remoteLag struct {
	since time.Time
	over  chan struct{}

	mu      sync.Mutex
	waiters map[*func()]struct{} // nil once it is over
}

// Learn takes in a change of the other node's interest.
func (l *Link) Learn(in Interest) error {
	far, err := l.update(in)
	if far == nil {
		return err
	}
	switch lag := far.lag.Load(); {
	case in.Congested && in.Members > 0:
		if lag == nil {
			far.lag.Store(&remoteLag{since: time.Now(), over: make(chan struct{}), waiters: make(map[*func()]struct{})})
		}
	case lag != nil:
		far.lag.Store(nil)
		lag.end()
	}
	return nil
}

func (l *Link) update(in Interest) (*remote, error) {
	r, key := l.arrived.router, remoteKey{in.Pattern, in.Queue}
	r.mu.Lock()
	defer r.mu.Unlock()
	far := l.remotes[key]
	switch {
	case far == nil && in.Members == 0:
		return nil, nil
	case far == nil && !subject.ValidPattern(in.Pattern):
		return nil, ErrInvalidPattern
	case far == nil:
		far = &remote{link: l, node: r.index.ensure(in.Pattern), queue: in.Queue, queueBytes: []byte(in.Queue)}
		far.members.Store(int32(in.Members))
		far.node.remotes.add(far)
		l.remotes[key] = far
	case in.Members == 0:
		far.node.remotes.remove(far)
		r.index.prune(far.node)
		delete(l.remotes, key)
	default:
		far.members.Store(int32(in.Members))
		return far, nil
	}
	l.arrived.interestChanged(in.Pattern)
	return far, nil
}

func (lag *remoteLag) end() {
	close(lag.over)
	lag.mu.Lock()
	waiters := lag.waiters
	lag.waiters = nil
	lag.mu.Unlock()
	for fn := range waiters {
		(*fn)()
	}
}

// congested reports whether the subscribers, or the link to them, are far behind.
func (far *remote) congested() bool { return far.lag.Load() != nil || far.link.carrier.Congested() }

// notifyRoom calls fn once, when one of the reasons for congested has passed.
func (far *remote) notifyRoom(fn func()) (stop func()) {
	if lag := far.lag.Load(); lag != nil {
		lag.mu.Lock()
		waiting := lag.waiters != nil
		if waiting {
			lag.waiters[&fn] = struct{}{}
		}
		lag.mu.Unlock()
		if waiting {
			return func() {
				lag.mu.Lock()
				defer lag.mu.Unlock()
				delete(lag.waiters, &fn)
			}
		}
	}
	return far.link.carrier.NotifyRoom(fn)
}

// AwaitRoom waits for the subscribers to catch up, at most for limit.
func (far *remote) AwaitRoom(limit time.Duration) {
	lag := far.lag.Load()
	if lag == nil {
		return
	}
	if limit = min(limit, patience-time.Since(lag.since)); limit > 0 {
		select {
		case <-lag.over:
		case <-time.After(limit):
		}
	}
}
