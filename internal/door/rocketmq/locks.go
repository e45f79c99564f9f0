package rocketmq

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	// lockLifetime is upstream's. Clients renew a lock every 20 seconds, and trust it for 30.
	lockLifetime = time.Minute
	maxLocks     = 1 << 18
)

// locks gives each queue to one orderly consumer of a group at a time. A change of owner is durable
// before it is answered.
//
// A single node stores no renewal, so after a restart each lock has its whole life again. A cluster stores
// every one, and only if the row is still the one on which it was decided. Each node counts a lock's life
// from when it first saw the renewal, so no two clocks need agree.
type locks struct {
	model *model.Model
	// table has a row for each group and topic.
	table *model.Table[[]grant]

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
	claim
	until time.Time
}

type claim struct {
	Owner string
	// Renewal is a number that changes each time, in a cluster.
	Renewal uint32 `json:",omitempty"`
}

// A grant is the queues that have one claim on them.
type grant struct {
	claim
	Queues []int
}

func openLocks(m *model.Model) (*locks, error) {
	table, err := model.OpenTable[[]grant](m, "queuelock")
	if err != nil {
		return nil, err
	}
	ls := &locks{model: m, table: table, byGroup: map[string]map[string]topicLocks{}}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, key := range table.Keys() {
		group, topic, _ := strings.Cut(key, " ")
		row, _ := table.Get(key)
		ls.observe(group, topic, row)
	}
	return ls, nil
}

// acquire takes or renews the locks of some of a topic's queues, and returns those that the client now has.
func (ls *locks) acquire(group string, t *model.Topic, clientID string, queues []int) (granted []int, err error) {
	mine := claim{Owner: clientID}
	if ls.model.Clustered() {
		mine.Renewal = rand.Uint32()
	}
	err = ls.change(group, t.Name, func(held, stored topicLocks) (row topicLocks, _ error) {
		isStored := true
		granted = nil
		for _, q := range queues {
			if l, taken := held[q]; !taken || l.Owner == clientID {
				held[q], granted = lock{mine, time.Now().Add(lockLifetime)}, append(granted, q)
				isStored = isStored && stored[q].claim == mine
			}
		}
		switch {
		case ls.count+len(held)-len(ls.byGroup[group][t.Name]) > maxLocks:
			return nil, model.Refuse(remoting.SystemError, "the broker already holds %d queue locks", maxLocks)
		case isStored:
			return stored, nil
		case ls.model.Clustered():
			return held, nil
		}
		// Clients ask for one queue at a time, and Java waits 20 seconds if that takes it more than one.
		// So the row gives this client the free queues too. At worst, a restart keeps them for it.
		row = topicLocks{}
		for q := range t.ReadQueues {
			row[q] = lock{claim: mine}
		}
		maps.Copy(row, held)
		return row, nil
	})
	if err != nil {
		return nil, err
	}
	return granted, nil
}

func (ls *locks) release(group, topic, clientID string, queues []int) error {
	return ls.change(group, topic, func(held, _ topicLocks) (topicLocks, error) {
		for _, q := range queues {
			if held[q].Owner == clientID {
				delete(held, q)
			}
		}
		return held, nil
	})
}

// change lets edit change the locks that have not run out, and return what the row is to say.
func (ls *locks) change(group, topic string, edit func(held, stored topicLocks) (row topicLocks, _ error)) error {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.closed {
		return errClosing
	}
	var held topicLocks
	err := ls.table.Change(group+" "+topic, func(old []grant, _ bool) (*[]grant, error) {
		if ls.model.Clustered() {
			ls.observe(group, topic, old)
		}
		held = ls.live(group, topic)
		stored := locksIn(old)
		switch row, err := edit(held, stored); {
		case err != nil:
			return nil, err
		case maps.EqualFunc(row, stored, func(a, b lock) bool { return a.claim == b.claim }):
			return nil, model.ErrUnchanged
		case len(row) == 0:
			return nil, nil
		default:
			return new(grantsOf(row)), nil
		}
	})
	if err == nil {
		ls.adopt(group, topic, held)
	}
	return err
}

// anyHeld reports whether a group has an orderly consumer.
func (ls *locks) anyHeld(group string) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.model.Clustered() {
		// The locks may have been taken and given up at other nodes.
		topics := slices.Collect(maps.Keys(ls.byGroup[group]))
		for _, m := range ls.model.Consumers.Of(group) {
			topics = slices.AppendSeq(topics, maps.Keys(m.Subscriptions))
		}
		slices.Sort(topics)
		for _, topic := range slices.Compact(topics) {
			row, _ := ls.table.Get(group + " " + topic)
			ls.observe(group, topic, row)
		}
	}
	for topic := range ls.byGroup[group] {
		if len(ls.live(group, topic)) > 0 {
			return true
		}
	}
	return false
}

// live returns a copy of the locks that have not run out.
func (ls *locks) live(group, topic string) topicLocks {
	held, now := topicLocks{}, time.Now()
	for q, l := range ls.byGroup[group][topic] {
		if l.until.After(now) {
			held[q] = l
		}
	}
	return held
}

// locksIn returns the locks that a row would give after a restart.
func locksIn(row []grant) topicLocks {
	held, until := topicLocks{}, time.Now().Add(lockLifetime)
	for _, g := range row {
		for _, q := range g.Queues {
			held[q] = lock{g.claim, until}
		}
	}
	return held
}

func grantsOf(held topicLocks) (row []grant) {
	queues := map[claim][]int{}
	for q, l := range held {
		queues[l.claim] = append(queues[l.claim], q)
	}
	for c := range queues {
		row = append(row, grant{c, queues[c]})
	}
	return row
}

// observe makes memory say what a row does. A claim that is new to this node starts its life now.
func (ls *locks) observe(group, topic string, row []grant) {
	held := locksIn(row)
	for q, known := range ls.byGroup[group][topic] {
		if held[q].claim == known.claim {
			held[q] = known
		}
	}
	ls.adopt(group, topic, held)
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
	if ls.sweeper == nil && !ls.closed {
		ls.sweeper = time.AfterFunc(lockLifetime, ls.sweep)
	}
}

// sweep forgets the locks that have run out or were never taken, so that no restart brings them back. It lets go of the
// mutex between rows, since each may take a sync.
func (ls *locks) sweep() {
	keys := ls.table.Keys()
	ls.mu.Lock()
	for group, topics := range ls.byGroup {
		for topic := range topics {
			keys = append(keys, group+" "+topic) // Another node may have deleted the row.
		}
	}
	ls.mu.Unlock()
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		group, topic, _ := strings.Cut(key, " ")
		// If this fails, the next sweep tries again.
		_ = ls.change(group, topic, func(held, _ topicLocks) (topicLocks, error) { return held, nil })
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
