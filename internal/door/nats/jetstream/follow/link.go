package follow

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/ingest"
	"example.com/tribus/internal/door/nats/jetstream/settings"
	"example.com/tribus/internal/door/nats/jetstream/transform"
	"example.com/tribus/internal/subject"
)

// groupDoor names the groups that make an origin keep what has yet to be copied.
const groupDoor = "jetstream-source"

const retryDelay = 250 * time.Millisecond

var (
	errMirrorFailed = api.NewError(500, 10029, "%v")
	errSourceFailed = api.NewError(500, 10045, "%v")
	errNotLeader    = errors.New("another node copies")
	errUnreachable  = errors.New("external origin is unreachable: this server has no link to another domain or account")
)

// link copies from one origin into one target.
type link struct {
	follower *Follower
	target   *broker.Topic
	source   *api.Source
	mirror   bool
	// key names the target's position in the origin.
	key        string
	groupName  broker.GroupName
	filter     broker.Filter
	transforms []*transform.Transform

	stop context.CancelFunc
	done chan struct{}

	mu sync.Mutex // guards origin, and is held to attach or to copy
	// origin is the topic that was attached last. next is where reading it goes on, which is beyond the
	// position if the filter has passed over some messages.
	origin     *broker.Topic
	next       atomic.Uint64
	lastWorked atomic.Int64
	failure    atomic.Pointer[error]
}

func newLink(f *Follower, target *broker.Topic, source *api.Source, mirror bool) *link {
	l := &link{follower: f, target: target, source: source, mirror: mirror, key: settings.SourceKey(source), done: make(chan struct{})}
	l.groupName = keeperName(target, source)
	if source.FilterSubject != "" {
		l.filter = broker.Filter{source.FilterSubject}
	}
	for _, t := range source.Transforms {
		l.filter = append(l.filter, cmp.Or(t.Source, subject.AnyTail))
		if compiled, err := transform.New(t.Source, t.Destination); err == nil {
			l.transforms = append(l.transforms, compiled)
		}
	}
	return l
}

func keeperName(target *broker.Topic, source *api.Source) broker.GroupName {
	digest := sha256.Sum256([]byte(settings.SourceKey(source)))
	return broker.GroupName{Door: groupDoor, Name: fmt.Sprintf("%s-%.8x", api.StreamName(target.Name()), digest)}
}

// run returns when ctx ends or the target is deleted.
func (l *link) run(ctx context.Context) {
	batch, arrived := l.follower.broker.NewBatch(), make(chan struct{}, 1)
	for ctx.Err() == nil {
		changed := *l.follower.changed.Load()
		target := l.follower.stream(l.target)
		if target == nil {
			return
		}
		l.mu.Lock()
		err := l.step(target, batch)
		origin := l.origin
		l.mu.Unlock()
		if ingest.Overtaken(err) && target.Config.AllowCounter {
			continue
		}
		l.note(err)

		var retry <-chan time.Time
		stopWaiting := func() {}
		if err == nil {
			stopWaiting = origin.Notify(broker.Seq(l.next.Load()), func() {
				select {
				case arrived <- struct{}{}:
				default:
				}
			})
		} else if !awaitsChange(err) {
			retry = time.After(retryDelay)
		}
		select {
		case <-arrived:
		case <-retry:
		case <-changed:
		case <-ctx.Done():
		}
		stopWaiting()
	}
}

// awaitsChange reports whether a failure lasts until a topic or a leader changes.
func awaitsChange(err error) bool {
	return errors.Is(err, api.ErrStreamNotFound) || errors.Is(err, broker.ErrSealed) || errors.Is(err, errUnreachable) || errors.Is(err, errNotLeader)
}

func (l *link) step(target *ingest.Stream, batch *broker.Batch) error {
	keeper, filter, err := l.attach()
	if err != nil {
		return err
	}
	err = l.copySome(target, filter, batch)
	if keeper != nil {
		err = cmp.Or(err, l.letGo(keeper))
	}
	return err
}

func (l *link) note(err error) {
	if err == nil {
		l.lastWorked.Store(time.Now().UnixNano())
		l.failure.Store(nil)
	} else if errors.Is(err, errNotLeader) {
		l.failure.Store(nil)
	} else if before := l.failure.Swap(&err); before == nil && !errors.Is(err, api.ErrStreamNotFound) && !l.target.Deleted() {
		l.follower.report(l.target, err)
	}
}

func (l *link) findOrigin() (*broker.Topic, error) {
	if !l.source.In(l.follower.domain) {
		return nil, errUnreachable
	}
	if origin := api.FindStream(l.follower.broker, l.source.Name); origin != nil {
		return origin, nil
	}
	return nil, api.ErrStreamNotFound
}

// attachNow has the origin keep what is published from now on, without waiting for the link's turn.
func (l *link) attachNow() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _, _ = l.attach() // The link tries again, and reports what goes on failing.
}

// attach finds the origin and the place in it. It returns the link's keeper, if it has one, and what to copy.
func (l *link) attach() (keeper *broker.Group, _ broker.Filter, _ error) {
	if !l.target.Leads() {
		l.origin = nil
		return nil, nil, errNotLeader
	}
	if l.origin == nil {
		// This node's copy of the origin may be older than the one that the last leader read.
		if err := l.follower.broker.Refresh(nil); err != nil {
			return nil, nil, err
		}
	}
	origin, err := l.findOrigin()
	if err != nil {
		return nil, nil, err
	}
	consumer, err := l.namedConsumer(origin)
	if err != nil {
		return nil, nil, err
	}
	if origin != l.origin {
		next, err := l.resumeIn(origin, consumer)
		if err != nil {
			return nil, nil, err
		}
		l.origin = origin
		l.next.Store(uint64(next))
	}
	if keeper = consumer; keeper == nil {
		keeper, err = l.ownKeeper()
	}
	return keeper, l.filterWith(consumer), err
}

// resumeIn returns the first sequence to copy. A source starts afresh in an origin that was deleted
// and made again, which it tells by the time of creation that it keeps beside its position.
func (l *link) resumeIn(origin *broker.Topic, consumer *broker.Group) (broker.Seq, error) {
	identityKey, created := l.key+" created", broker.Seq(origin.Created())
	if known := l.target.SourcePosition(identityKey); known != created {
		batch := l.follower.broker.NewBatch()
		batch.SetSourcePosition(l.target, identityKey, created)
		if known != 0 {
			batch.SetSourcePosition(l.target, l.key, 0)
		}
		if err := batch.Commit(); err != nil {
			return 0, err
		}
	}
	return l.positionIn(origin, consumer)
}

// positionIn returns the sequence that follows the last one copied, or else the one to start with.
func (l *link) positionIn(origin *broker.Topic, consumer *broker.Group) (broker.Seq, error) {
	position := l.target.SourcePosition(l.key)
	if l.mirror {
		position = l.target.State().Last
	}
	switch {
	case position > 0:
		return position + 1, nil
	case consumer != nil:
		return oldestUnfinished(consumer)
	case l.source.StartSeq == 0 && l.source.StartTime != nil:
		return origin.SeqAt(api.UnixNanos(*l.source.StartTime))
	}
	return broker.Seq(min(max(l.source.StartSeq, 1), settings.MaxSeq)), nil
}

func (l *link) status() *Status {
	s := &Status{Name: l.source.Name, External: l.source.External, FilterSubject: l.source.FilterSubject, Transforms: l.source.Transforms}
	failed := errMirrorFailed
	if !l.mirror {
		s.Seq, failed = l.target.SourcePosition(l.key), errSourceFailed
	}
	failure, lastWorked := l.failure.Load(), l.lastWorked.Load()
	if origin, err := l.findOrigin(); err == nil {
		consumer, _ := l.namedConsumer(origin)
		next := broker.Seq(l.next.Load())
		if !l.target.Leads() {
			// Only the leader knows of a failure.
			next, _ = l.positionIn(origin, consumer)
			lastWorked = time.Now().UnixNano()
		}
		s.Lag, _ = origin.Count(l.filterWith(consumer), next)
	}
	switch {
	case lastWorked == 0:
		s.Active = -1
	case failure != nil:
		s.Active = time.Since(time.Unix(0, lastWorked))
	default:
		// A link that waits for messages is in touch, but clients read zero as never.
		s.Active = time.Nanosecond
	}
	if failure != nil {
		s.Error = failed.Or(*failure)
	}
	return s
}
