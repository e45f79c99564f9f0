package rocketmq

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/binder/internal/running"
	"example.com/tribus/internal/rocketmqclient"
)

const (
	commitInterval = 250 * time.Millisecond
	// retryInterval spaces the requests to a broker that has failed one.
	retryInterval = time.Second
	// lockTrust is how long a lock is relied on. The broker keeps it twice as long.
	lockTrust = 30 * time.Second
	// partingTimeout bounds a feed's last commit and its unlock.
	partingTimeout = 5 * time.Second
)

// A feed takes the messages of one queue to their handlers.
type feed struct {
	claim
	member *member
	stop   context.CancelFunc
	done   chan struct{}
	// locked is when the queue's lock was last renewed.
	locked   atomic.Pointer[time.Time]
	handlers sync.WaitGroup
	// finished is signalled when a message is.
	finished running.Signal

	mu sync.Mutex
	// unfinished has the offsets that were handed out, in order, and next is the first that was not.
	unfinished []int64
	next       int64
	// committed is negative if the broker may have another.
	committed int64
}

func startFeed(m *member, c claim, locked time.Time) *feed {
	parent := context.Background()
	if c.subscription != nil {
		parent = c.subscription.taking
	}
	ctx, stop := context.WithCancel(parent)
	f := &feed{claim: c, member: m, stop: stop, done: make(chan struct{}), finished: running.NewSignal(), committed: -1}
	f.locked.Store(&locked)
	go f.run(ctx)
	return f
}

func (f *feed) run(ctx context.Context) {
	defer close(f.done)
	defer f.stop()
	started := f.insist(ctx, "cannot find the group's place in a queue; trying again", f.findStart)
	if started {
		idle := make(chan struct{})
		go func() {
			defer close(idle)
			for f.insist(ctx, "cannot pull; trying again", f.pull) && (f.member.settings.pullInterval == 0 || running.Sleep(ctx, f.member.settings.pullInterval)) {
			}
			f.handlers.Wait()
		}()
		f.commitUntil(idle)
	}

	ctx, cancel := context.WithTimeout(context.Background(), partingTimeout)
	defer cancel()
	var err error
	if started {
		err = f.commit(ctx)
	}
	if err = errors.Join(err, f.member.giveUp(ctx, f)); err != nil {
		f.member.warnings.Warn("cannot hand a queue over, so its last messages may come again", err)
	}
}

// insist repeats a request until it succeeds, and reports false if ctx has ended.
func (f *feed) insist(ctx context.Context, warning string, try func(context.Context) error) bool {
	for {
		err := try(ctx)
		if err == nil || ctx.Err() != nil {
			return ctx.Err() == nil
		}
		f.member.warnings.Warn(warning, err)
		// A broker that restarts may have forgotten the last commits.
		f.mu.Lock()
		f.committed = -1
		f.mu.Unlock()
		running.Sleep(ctx, retryInterval)
	}
}

func (f *feed) findStart(ctx context.Context) error {
	client, settings := f.member.client, f.member.settings
	offset, found, err := client.Committed(ctx, f.Queue, f.member.Group)
	switch {
	case err != nil || found:
	case f.subscription == nil || settings.from == fromFirst:
		offset, err = client.First(ctx, f.Queue)
	case settings.from == fromTimestamp:
		offset, err = client.OffsetAt(ctx, f.Queue, settings.fromTime)
	default:
		// Not the end, which would miss what came while the queue was being found.
		offset, err = client.OffsetAt(ctx, f.Queue, time.UnixMilli(f.subscription.version))
	}
	f.next = max(offset, 0)
	return err
}

func (f *feed) pull(ctx context.Context) error {
	request := rocketmqclient.Pull{Group: f.member.Group, Filter: rocketmqclient.Everything, Offset: f.next, Count: f.member.settings.pullCount, Wait: f.member.settings.pullWait}
	if f.subscription != nil {
		request.Filter = f.subscription.filter
	}
	messages, next, err := f.member.client.Pull(ctx, f.Queue, request)
	if err != nil {
		return err
	}
	for i := range messages {
		if !f.dispatch(ctx, receive(&messages[i])) {
			// Whatever stopped it, the rest of this pull must not be passed over.
			f.stop()
			return nil
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.next = next
	return nil
}

// awaitRoom waits until a message may be handed out.
func (f *feed) awaitRoom(ctx context.Context, offset int64) bool {
	for offset-f.floor(offset) > int64(f.member.settings.maxSpan) {
		select {
		case <-f.finished:
		case <-ctx.Done():
			return false
		}
	}
	for f.ordered() && time.Since(*f.locked.Load()) > lockTrust && running.Sleep(ctx, retryInterval) {
	}
	return ctx.Err() == nil
}

func (f *feed) begin(offset int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unfinished, f.next = append(f.unfinished, offset), offset+1
}

func (f *feed) finish(offset int64) {
	f.mu.Lock()
	if i := slices.Index(f.unfinished, offset); i >= 0 {
		f.unfinished = slices.Delete(f.unfinished, i, i+1)
	}
	f.mu.Unlock()
	f.finished.Raise()
}

// floor returns the oldest unfinished offset, or else otherwise.
func (f *feed) floor(otherwise int64) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.unfinished) > 0 {
		return f.unfinished[0]
	}
	return otherwise
}

func (f *feed) commitUntil(idle <-chan struct{}) {
	for tick := time.Tick(commitInterval); ; {
		// Not cancelled, or an abandoned commit could land after the last one.
		if err := f.commit(context.Background()); err != nil {
			f.member.warnings.Warn("cannot commit an offset; trying again", err)
		}
		select {
		case <-tick:
		case <-idle:
			return
		}
	}
}

func (f *feed) commit(ctx context.Context) error {
	f.mu.Lock()
	next, committed := f.next, f.committed
	f.mu.Unlock()
	// A message that begins in between is at next or later.
	offset := min(f.floor(next), next)
	if offset == committed {
		return nil
	}
	err := f.member.client.Commit(ctx, f.Queue, f.member.Group, offset)
	if err == nil {
		f.mu.Lock()
		f.committed = offset
		f.mu.Unlock()
	}
	return err
}
