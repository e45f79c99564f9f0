package segment

import "sync"

// janitor does the file work that nobody waits for: unlinking, building tables and compacting. One
// goroutine does all three, so that none makes a file which another has already removed. Work that
// is pending at a stop is found again by recovery, a reader or the next checkpoint.
type janitor struct {
	store *Store
	wake  chan struct{}

	mu sync.Mutex
	// Unlinking goes first, since it frees space.
	unlinks, chores []func() error
	queued          map[chore]struct{}
	pins            map[LogID]*pin
}

type chore struct {
	segment *segment
	compact bool
}

func newJanitor(s *Store) *janitor {
	return &janitor{store: s, wake: make(chan struct{}, 1), queued: map[chore]struct{}{}, pins: map[LogID]*pin{}}
}

func (j *janitor) run() {
	for {
		select {
		case <-j.store.closing:
			// Unlinking is quick, and a deleted message should not outlast a clean stop.
			for task := j.take(&j.unlinks); task != nil; task = j.take(&j.unlinks) {
				j.do(task)
			}
			return
		case <-j.wake:
		}
		if task := j.take(&j.unlinks, &j.chores); task != nil {
			j.do(task)
			signal(j.wake)
		}
	}
}

func (j *janitor) do(task func() error) {
	if err := task(); err != nil {
		j.store.logger.Error("cannot tidy a topic's files", "error", err)
	}
}

func (j *janitor) take(queues ...*[]func() error) func() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, q := range queues {
		if len(*q) > 0 {
			task := (*q)[0]
			(*q)[0], *q = nil, (*q)[1:]
			return task
		}
	}
	return nil
}

func (j *janitor) unlink(id LogID, task func() error) {
	if j.putOff(id, func() { j.unlink(id, task) }) {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unlinks = append(j.unlinks, task)
	signal(j.wake)
}

func (j *janitor) rebuildTable(l *Log, s *segment) { j.add(l, chore{segment: s}, l.writeTable) }

func (j *janitor) compact(l *Log, s *segment) { j.add(l, chore{segment: s, compact: true}, l.compact) }

func (j *janitor) isBuilding(s *segment) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	_, queued := j.queued[chore{segment: s}]
	return queued
}

func (j *janitor) add(l *Log, c chore, task func(*segment) error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if _, queued := j.queued[c]; queued {
		return
	}
	j.queued[c] = struct{}{}
	j.chores = append(j.chores, func() (err error) {
		if !l.isDropped(c.segment) {
			err = task(c.segment)
		}
		// A damaged segment stays listed, so that it is not scanned in vain over and over.
		if !isDamage(err) {
			j.mu.Lock()
			defer j.mu.Unlock()
			delete(j.queued, c)
		}
		return err
	})
	signal(j.wake)
}
