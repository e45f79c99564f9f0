package rocketmq

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/tribus/binder/internal/running"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/rocketmqclient"
)

// A member is this binder in one consumer group, with all the topics that it consumes
// there. It has connections of its own, since closing them is how it leaves.
type member struct {
	rocketmqclient.Member
	settings   *settings
	warnings   running.Warnings
	client     *rocketmqclient.Client
	retryTopic string
	// wake asks for a rebalance.
	wake     running.Signal
	stopLoop context.CancelFunc
	stopped  chan struct{}
	// balance belongs to the loop.
	balance balance
	// locking is held around each request to lock or unlock, and is taken before mu.
	locking sync.Mutex

	mu            sync.Mutex
	subscriptions []*subscription
	changed       time.Time // when subscriptions did
	feeds         map[rocketmqclient.QueueID]*feed
}

// Rebalances come quickly just after a bind, when topics and members are still appearing.
const (
	minRebalanceInterval = 50 * time.Millisecond
	maxRebalanceInterval = time.Second
)

func startMember(b *Binder, group string) *member {
	ctx, cancel := context.WithCancel(context.Background())
	m := &member{
		Member: b.newMember(group), settings: b.settings, warnings: running.Warnings{Logger: b.logger.With("group", group)}, retryTopic: rocketmqclient.RetryPrefix + group,
		wake: running.NewSignal(), stopLoop: cancel, stopped: make(chan struct{}),
		feeds: make(map[rocketmqclient.QueueID]*feed),
	}
	m.client = rocketmqclient.New(b.settings.connection, func(_ string, request *remoting.Command) {
		if request.Code == remoting.NotifyConsumerIDsChanged {
			m.wake.Raise()
		}
	})
	go m.run(ctx)
	return m
}

func (m *member) run(ctx context.Context) {
	defer close(m.stopped)
	for interval := minRebalanceInterval; ; {
		select {
		case <-time.After(interval):
			interval = min(interval*3/2, maxRebalanceInterval)
		case <-m.wake:
			interval = minRebalanceInterval
		case <-ctx.Done():
			return
		}
		if err := m.rebalance(ctx); err != nil && ctx.Err() == nil {
			m.warnings.Warn("cannot share out the group's queues; trying again", err)
		}
	}
}

func (m *member) subscribe(s *subscription) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subscriptions, m.changed = append(m.subscriptions, s), time.Now()
	m.wake.Raise()
}

// byTopic returns the subscriptions, and when one last came or went. It leaves out one
// that is closing if its topic has another.
func (m *member) byTopic() (map[string][]*subscription, time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	topics := make(map[string][]*subscription)
	for _, closing := range []bool{false, true} {
		for _, s := range m.subscriptions {
			if (s.taking.Err() != nil) == closing && (!closing || topics[s.topic] == nil) {
				topics[s.topic] = append(topics[s.topic], s)
			}
		}
	}
	return topics, m.changed
}

// drain waits until a subscription that has stopped taking has no handlers and no queues.
func (m *member) drain(s *subscription) {
	m.stopFeeds(func(f *feed) bool { return f.subscription == s })
	// Its retries come from a feed that the group's other topics share.
	for range cap(s.slots) {
		s.slots <- struct{}{}
	}
}

func (m *member) unsubscribe(s *subscription) (last bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subscriptions = slices.DeleteFunc(m.subscriptions, func(other *subscription) bool { return other == s })
	m.changed = time.Now()
	return len(m.subscriptions) == 0
}

// stop is for a member with no subscriptions left.
func (m *member) stop() {
	m.stopLoop()
	<-m.stopped
	m.stopFeeds(func(*feed) bool { return true })
	m.client.Close()
}

func (m *member) stopFeeds(chosen func(*feed) bool) {
	feeds := slices.DeleteFunc(m.openFeeds(), func(f *feed) bool { return !chosen(f) })
	for _, f := range feeds {
		f.stop()
	}
	for _, f := range feeds {
		<-f.done
	}
}

func (m *member) openFeeds() []*feed {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.feeds))
}
