package rocketmq

import (
	"maps"
	"strings"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	// lockLifetime is upstream's. Clients renew a lock every 20 seconds, and trust it for 30.
	lockLifetime = time.Minute
	maxLocks     = 1 << 18
)

// locks gives each queue to one orderly consumer of a group at a time. A change of owner is durable
// before it is answered. Renewals are not stored, so after a restart each lock has its whole life again.
type locks struct {
	// table has a row for each group and topic, which lists each owner's queues.
	table *model.Table[map[string][]int]

	// mu is held while a row is written, so that no one is told of a lock that a crash could undo.
	mu      sync.Mutex
	byGroup map[string]map[string]topicLocks
	count   int
	closed  bool
	// sweeper is nil while there are no locks.
	sweeper *time.Timer
}

// topicLocks are one group's locks in one topic, by queue.
type topicLocks map[int]lock

type lock struct {
	owner string
	until time.Time
}

func openLocks(b *broker.Broker) (*locks, error) {
	table, err := model.OpenTable[map[string][]int](b, "lock")
	if err != nil {
		return nil, err
	}
	ls := &locks{table: table, byGroup: map[string]map[string]topicLocks{}}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, key := range table.Keys() {
		group, topic, _ := strings.Cut(key, " ")
		ls.adopt(group, topic, ls.stored(group, topic))
	}
	return ls, nil
}

// acquire takes or renews the locks of some of a topic's queues, and returns those that the client now has.
func (ls *locks) acquire(group string, t *model.Topic, clientID string, queues []int) (granted []int, err error) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	now := time.Now()
	held, stored := ls.live(group, t.Name, now), ls.stored(group, t.Name)
	isStored := true
	for _, q := range queues {
		if l, taken := held[q]; !taken || l.owner == clientID {
			held[q], granted = lock{clientID, now.Add(lockLifetime)}, append(granted, q)
			isStored = isStored && stored[q].owner == clientID
		}
	}
	if ls.count+len(held)-len(ls.byGroup[group][t.Name]) > maxLocks {
		return nil, model.Refuse(remoting.SystemError, "the broker already holds %d queue locks", maxLocks)
	}
	if !isStored {
		// Clients ask for one queue at a time, and Java waits 20 seconds if that takes it more than one.
		// So the row gives this client the free queues too. At worst, a restart keeps them for it.
		row := topicLocks{}
		for q := range t.ReadQueues {
			row[q] = lock{owner: clientID}
		}
		maps.Copy(row, held)
		if err := ls.store(group, t.Name, row); err != nil {
			return nil, err
		}
	}
	ls.adopt(group, t.Name, held)
	return granted, nil
}

func (ls *locks) release(group, topic, clientID string, queues []int) error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	held := ls.live(group, topic, time.Now())
	for _, q := range queues {
		if held[q].owner == clientID {
			delete(held, q)
		}
	}
	return ls.replace(group, topic, held)
}

// anyHeld reports whether a group has an orderly consumer.
func (ls *locks) anyHeld(group string) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for topic := range ls.byGroup[group] {
		if len(ls.live(group, topic, time.Now())) > 0 {
			return true
		}
	}
	return false
}

// live returns a copy of the locks that have not run out.
func (ls *locks) live(group, topic string, now time.Time) topicLocks {
	held := topicLocks{}
	for q, l := range ls.byGroup[group][topic] {
		if l.until.After(now) {
			held[q] = l
		}
	}
	return held
}

// stored returns the locks that a restart would give.
func (ls *locks) stored(group, topic string) topicLocks {
	held, until := topicLocks{}, time.Now().Add(lockLifetime)
	row, _ := ls.table.Get(group + " " + topic)
	for owner, queues := range row {
		for _, q := range queues {
			held[q] = lock{owner, until}
		}
	}
	return held
}

func (ls *locks) store(group, topic string, held topicLocks) error {
	key := group + " " + topic
	if len(held) == 0 {
		return ls.table.Delete(key)
	}
	row := map[string][]int{}
	for q, l := range held {
		row[l.owner] = append(row[l.owner], q)
	}
	return ls.table.Put(key, row)
}

// replace makes both memory and the row say just this.
func (ls *locks) replace(group, topic string, held topicLocks) error {
	if !maps.EqualFunc(held, ls.stored(group, topic), func(a, b lock) bool { return a.owner == b.owner }) {
		if err := ls.store(group, topic, held); err != nil {
			return err
		}
	}
	ls.adopt(group, topic, held)
	return nil
}

func (ls *locks) adopt(group, topic string, held topicLocks) {
	ls.count += len(held) - len(ls.byGroup[group][topic])
	if len(held) == 0 {
		if delete(ls.byGroup[group], topic); len(ls.byGroup[group]) == 0 {
			delete(ls.byGroup, group)
		}
		return
	}
	if ls.byGroup[group] == nil {
		ls.byGroup[group] = map[string]topicLocks{}
	}
	ls.byGroup[group][topic] = held
	if ls.sweeper == nil {
		ls.sweeper = time.AfterFunc(lockLifetime, ls.sweep)
	}
}

// sweep forgets the locks that have run out or were never taken, so that no restart brings them back. It lets go of the
// mutex between rows, since each may take a sync.
func (ls *locks) sweep() {
	for _, key := range ls.table.Keys() {
		group, topic, _ := strings.Cut(key, " ")
		ls.mu.Lock()
		if !ls.closed {
			// If this fails, the next sweep tries again.
			_ = ls.replace(group, topic, ls.live(group, topic, time.Now()))
		}
		ls.mu.Unlock()
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.closed || len(ls.byGroup) == 0 {
		ls.sweeper = nil
	} else {
		ls.sweeper.Reset(lockLifetime)
	}
}

// close leaves the stored locks for the next start.
func (ls *locks) close() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.closed = true; ls.sweeper != nil {
		ls.sweeper.Stop()
	}
}
