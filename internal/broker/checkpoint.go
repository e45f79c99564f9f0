package broker

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/store/index"
	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/store/segment"
	"example.com/tribus/internal/store/varint"
	"example.com/tribus/internal/turn"
)

const (
	// quietCheckpointDelay is how long a change waits for a checkpoint when little else happens.
	quietCheckpointDelay = 30 * time.Second
	// soonCheckpointDelay is the wait when there are files to unlink.
	soonCheckpointDelay = time.Second
)

// checkpointer moves applied state into segments and the index, and so frees the journal.
type checkpointer struct {
	broker *Broker
	count  atomic.Uint64

	wanted chan struct{}
	// finished is signalled after each checkpoint, for the one goroutine that may wait for room.
	finished chan struct{}
	running  sync.WaitGroup
	// turn is held by whoever commits to the index.
	turn turn.Lock

	// uncovered is how much has been applied that no finished checkpoint covers.
	uncovered atomic.Int64
	// tooManyKeys is set while the keyed changes in memory are as many as they may be.
	tooManyKeys atomic.Bool

	timerMu sync.Mutex
	timer   *time.Timer
	timerAt time.Time

	// The pipeline's applying mutex guards these.
	sinceCut int64
	// file is, on a single node, the oldest journal file that may hold a record which is not applied.
	file journal.FileNumber
}

// rowWriter is the index batch of a checkpoint.
type rowWriter = segment.Rows

// noRows takes the rows of a volatile shard.
type noRows struct{}

func (noRows) Set(_, _ []byte) {}
func (noRows) Delete([]byte)   {}

func (c *checkpointer) init(b *Broker) {
	c.broker, c.wanted, c.finished = b, make(chan struct{}, 1), make(chan struct{}, 1)
	c.timer = stoppedTimer(c.request)
}

func (c *checkpointer) start() {
	c.running.Go(func() {
		for {
			select {
			case <-c.wanted:
				if err := c.take(); err != nil {
					c.broker.fail(err)
				}
			case <-c.broker.stopped:
				return
			}
		}
	})
}

func (c *checkpointer) close() error {
	c.running.Wait()
	defer c.timer.Stop()
	if err := c.broker.Err(); err != nil {
		return err
	}
	return c.take()
}

func (c *checkpointer) request() { signal(c.wanted) }

func (c *checkpointer) soon() { c.within(soonCheckpointDelay) }

func (c *checkpointer) within(delay time.Duration) {
	c.timerMu.Lock()
	defer c.timerMu.Unlock()
	now := time.Now()
	if at := now.Add(delay); !c.timerAt.After(now) || at.Before(c.timerAt) {
		c.timerAt = at
		c.timer.Reset(delay)
	}
}

// applied is told of each round, with the pipeline's applying mutex held.
func (c *checkpointer) applied(file journal.FileNumber, bytes int64) {
	c.file = file
	if bytes == 0 {
		return
	}
	if c.sinceCut == 0 {
		c.within(quietCheckpointDelay)
	}
	c.sinceCut += bytes
	c.uncovered.Add(bytes)

	o := &c.broker.options
	dirtyKeys := 0
	for _, n := range c.broker.pipeline.applier.dirtyKeys {
		dirtyKeys += n
	}
	if c.sinceCut >= o.CheckpointBytes || dirtyKeys >= o.CachedKeys/2 {
		c.tooManyKeys.Store(dirtyKeys >= o.CachedKeys)
		c.request()
	}
}

// waitForRoom slows publishers while checkpoints lag.
func (c *checkpointer) waitForRoom() {
	for c.uncovered.Load() >= c.broker.options.maxJournalBytes() || c.tooManyKeys.Load() {
		c.request()
		select {
		case <-c.finished:
		case <-c.broker.stopped:
			return
		}
	}
}

type checkpoint struct {
	rows     *index.Batch
	segments *segment.Checkpoint
	file     journal.FileNumber
	bytes    int64
}

// take makes one checkpoint. An error means that the broker must fail.
func (c *checkpointer) take() error {
	c.turn.Lock()
	defer c.turn.Unlock()
	return c.takeInTurn()
}

func (c *checkpointer) takeInTurn() (err error) {
	b := c.broker
	cp := c.cut()
	if cp == nil {
		return nil
	}
	if node := b.Cluster(); node != nil {
		if cp.file, err = node.Carry(); err != nil {
			return err
		}
	}
	cp.rows.Set(shardKey(metaShard, rowJournal), varint.Append(nil, cp.file))
	final := func(err error) bool { return errors.Is(err, segment.ErrSyncFailed) || isDamage(err) }
	if err := b.persist("sync segments", cp.segments.Sync, final); err != nil {
		return err
	}
	cp.segments.WriteRows(cp.rows)
	if err := b.persist("commit a checkpoint", func() error { return b.index.Commit(cp.rows) }, isDamage); err != nil {
		return err
	}

	if err := b.journal.Release(cp.file); err != nil {
		b.logger.Error("cannot recycle journal files", "error", err)
	}
	cp.segments.Finish()
	c.forgetCommitted()
	c.count.Add(1)
	c.uncovered.Add(-cp.bytes)
	signal(c.finished)
	// A compaction that this checkpoint set off needs another.
	c.within(quietCheckpointDelay)
	return nil
}

// cut pauses apply and captures every change. It returns nil if there is none.
func (c *checkpointer) cut() *checkpoint {
	b := c.broker
	b.pipeline.applying.Lock()
	defer b.pipeline.applying.Unlock()
	if b.Err() != nil || c.sinceCut == 0 && !b.segments.Changed() {
		return nil
	}
	cp := &checkpoint{rows: b.index.NewBatch(), segments: b.segments.Cut(), file: c.file, bytes: c.sinceCut}
	if node := b.Cluster(); node != nil {
		node.Pin(b.positions())
	}
	for _, s := range b.shards {
		b.cutShard(s, cp.rows)
	}
	c.sinceCut, b.pipeline.applier.dirtyKeys = 0, [shardCount]int{}
	select {
	case <-c.wanted:
	default:
	}
	c.tooManyKeys.Store(false)
	signal(c.finished)
	return cp
}

func (b *Broker) cutShard(s *shard, batch *index.Batch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keys.Cut(batch)
	s.timers.cut(batch)
	if s.number == metaShard {
		b.catalog.cut(batch)
	}
	var rows rowWriter = batch
	if s.volatile() {
		rows = noRows{}
	}
	for _, t := range s.changed {
		t.cut(rows)
		if t.Deleted() && !s.volatile() {
			batch.DeletePrefix(t.rowsPrefix(rowState))
		}
	}
	s.changed = nil
	if s.applied != s.checkpointed {
		rows.Set(shardKey(s.number, rowApplied), s.appendProgress(nil))
		s.checkpointed = s.applied
	}
}

// storedTopic is a topic's config row.
type storedTopic struct {
	Config  *TopicConfig
	Created int64
}

func (t *Topic) cut(rows rowWriter) {
	if t.configChanged {
		rows.Set(t.stateKey(partConfig), mustJSON(storedTopic{t.Config(), t.created}))
	}
	rows.Set(t.stateKey(partState), mustJSON(&t.topicState))
	t.blocks.cut(rows, t.stateKey(partBlock), t.log.Summary().First)
	t.heldBlocks.cut(rows, t.stateKey(partHeldBlock), t.held.Summary().First)
	t.cutOffsets(rows)
	t.cutGroups(rows)
	t.changed, t.configChanged = false, false
}

// forgetCommitted drops from memory what the index now has, as far as memory is short.
func (c *checkpointer) forgetCommitted() {
	b := c.broker
	cached := 0
	for _, s := range b.shards {
		s.mu.Lock()
		s.timers.committing = nil
		cached += s.keys.Cached()
		s.mu.Unlock()
	}
	if cached <= b.options.CachedKeys {
		return
	}
	for _, s := range b.shards {
		s.mu.Lock()
		s.keys.Evict(float64(b.options.CachedKeys/4) / float64(cached))
		s.mu.Unlock()
	}
}
