package broker

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/index"
	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/store/segment"
)

// Options configure a broker. Only Dir is needed.
type Options struct {
	Dir    string
	FS     disk.FS
	Logger *slog.Logger

	// SegmentBytes and JournalFileBytes are the sizes of files, and CheckpointBytes is how much is
	// journaled between checkpoints. None of them changes what any command does.
	SegmentBytes     int64
	JournalFileBytes int64
	CheckpointBytes  int64
	// CachedKeys is about how many subjects and message ids are kept in memory.
	CachedKeys int

	// Cluster is nil for a single node.
	Cluster *cluster.Options

	// applied lets a test see a shard after each journaled record, with its mutex held.
	applied func(*shard)
}

func (o Options) withDefaults() Options {
	if o.FS == nil {
		o.FS = disk.OS
	}
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.SegmentBytes = cmp.Or(o.SegmentBytes, 16<<20)
	o.JournalFileBytes = cmp.Or(o.JournalFileBytes, 16<<20)
	o.CheckpointBytes = cmp.Or(o.CheckpointBytes, 64<<20)
	o.CachedKeys = cmp.Or(o.CachedKeys, 200_000)
	return o
}

// maxJournalBytes is how far checkpoints may lag before publishers are made to wait.
func (o Options) maxJournalBytes() int64 { return 3 * o.CheckpointBytes }

// Broker is one node's topics and the store beneath them.
type Broker struct {
	options Options
	logger  *slog.Logger

	claim    io.Closer
	index    *index.Index
	segments *segment.Store
	journal  *journal.Journal

	shards      [shardCount]*shard
	catalog     catalog
	registry    registry
	pipeline    pipeline
	replication *replication // nil on a single node
	checkpoints checkpointer
	scheduler   scheduler
	space       spaceMonitor
	listeners   listeners

	// closing is closed when Close begins, and failed when the broker can no longer write.
	closing, failed chan struct{}
	// stopped is closed by either, and ends every wait for the disk to recover.
	stopped   chan struct{}
	stop      func()
	failure   error
	failOnce  sync.Once
	closeOnce func() error

	tasksMu sync.Mutex // orders the start of a task against closing
	tasks   sync.WaitGroup
}

// Open locks a data directory, recovers what is in it, and starts a broker on it.
func Open(o Options) (*Broker, error) {
	b, err := openStores(o)
	if err != nil {
		return nil, err
	}
	if err := b.start(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// The folders of a data directory.
const (
	indexFolder   = "index"
	journalFolder = "journal"
	topicsFolder  = "topics"
)

// openStores returns a broker that has replayed its journal and has yet to do anything of its own.
func openStores(o Options) (*Broker, error) {
	o = o.withDefaults()
	claim, err := disk.Claim(o.FS, o.Dir)
	if err != nil {
		return nil, err
	}
	b, err := recoverStores(o)
	if isCorruption(err) {
		aside, asideErr := cluster.SetAside(o.FS, o.Dir, o.Cluster, []string{indexFolder, journalFolder, topicsFolder}, err)
		if err = errors.Join(err, asideErr); aside != "" && asideErr == nil {
			o.Logger.Error("this node's data is damaged; it is set aside, and the node will get a new copy from the others", "error", err, "folder", aside)
			b, err = recoverStores(o)
		}
	}
	if err != nil {
		return nil, errors.Join(err, claim.Close())
	}
	b.claim = claim
	return b, nil
}

func recoverStores(o Options) (*Broker, error) {
	b := &Broker{options: o, logger: o.Logger, closing: make(chan struct{}), failed: make(chan struct{}), stopped: make(chan struct{})}
	b.stop = sync.OnceFunc(func() { close(b.stopped) })
	b.closeOnce = sync.OnceValue(b.close)
	node, err := cluster.Recover(o.FS, o.Dir, o.Cluster)
	if err != nil {
		return nil, err
	}
	if b.index, err = index.Open(o.FS, filepath.Join(o.Dir, indexFolder), o.Logger); err != nil {
		return nil, err
	}
	for number := range b.shards {
		b.shards[number] = newShard(b, shardNumber(number))
	}
	segments := segment.Options{FS: o.FS, Dir: b.topicsDir(), SegmentBytes: o.SegmentBytes, Logger: o.Logger, Unwritable: b.checkpoints.request}
	if o.Cluster != nil {
		b.replication = newReplication(b)
		segments.Damaged = b.replication.damaged
	}
	b.segments = segment.NewStore(segments)
	b.pipeline.init(b)
	b.checkpoints.init(b)
	b.scheduler.init(b)
	b.space.init(b)
	if err := b.recover(node); err != nil {
		b.checkpoints.timer.Stop()
		return nil, errors.Join(err, b.closeStores())
	}
	return b, nil
}

func (b *Broker) topicsDir() string { return filepath.Join(b.options.Dir, topicsFolder) }

func (b *Broker) start() error {
	b.pipeline.applier.live, b.pipeline.applier.announces = true, true
	b.checkpoints.start()
	if b.replication != nil {
		b.replication.start()
	} else {
		if err := b.mendClaims(b.strayClaims()); err != nil {
			return err
		}
		b.eachTopicLocked((*Topic).startTimers)
	}
	b.tasks.Go(b.scheduler.run)
	return nil
}

func (b *Broker) eachTopicLocked(visit func(*Topic)) {
	for _, s := range b.shards {
		s.mu.Lock()
		for _, t := range s.topics {
			visit(t)
		}
		s.mu.Unlock()
	}
}

// pause reports whether a time passed before the broker stopped.
func (b *Broker) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-b.stopped:
		return false
	}
}

// runTask runs a timer's work, unless the broker is closing, and makes Close wait for it.
func (b *Broker) runTask(task func()) {
	b.tasksMu.Lock()
	if isClosed(b.closing) {
		b.tasksMu.Unlock()
		return
	}
	b.tasks.Add(1)
	b.tasksMu.Unlock()
	defer b.tasks.Done()
	task()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// fail stops all writing, for good. What was acknowledged is in the journal for the next start.
func (b *Broker) fail(err error) {
	b.failOnce.Do(func() {
		b.logger.Error("the broker can no longer write", "error", err)
		b.failure = err
		close(b.failed)
		b.stop()
	})
}

// Failed is closed if the broker can no longer write. Err then says why.
func (b *Broker) Failed() <-chan struct{} { return b.failed }

// Err returns why the broker failed, or nil.
func (b *Broker) Err() error {
	if isClosed(b.failed) {
		return b.failure
	}
	return nil
}

// Stats are a broker's counters since it was opened.
type Stats struct {
	Checkpoints uint64
	// Syncs counts the journal's.
	Syncs  uint64
	Topics int
}

// Stats returns the broker's counters.
func (b *Broker) Stats() Stats {
	stats := Stats{Checkpoints: b.checkpoints.count.Load(), Syncs: b.pipeline.syncs.Load(), Topics: b.registry.count()}
	if node := b.Cluster(); node != nil {
		stats.Syncs = node.Counters().Syncs
	}
	return stats
}

// Close answers what was submitted, takes a last checkpoint and releases the data directory.
func (b *Broker) Close() error { return b.closeOnce() }

func (b *Broker) close() (err error) {
	if b.replication != nil {
		b.replication.drain()
	}
	b.tasksMu.Lock()
	close(b.closing)
	b.tasksMu.Unlock()
	b.stop()
	b.pipeline.close()
	if b.replication != nil {
		err = b.replication.close()
	}
	b.tasks.Wait()
	b.eachTopicLocked((*Topic).stopTimers)
	return errors.Join(err, b.checkpoints.close(), b.closeStores(), b.claim.Close())
}

func (b *Broker) closeStores() (err error) {
	if b.journal != nil {
		err = b.journal.Close()
	}
	for _, s := range b.shards {
		s.keys.Close()
	}
	b.segments.Close()
	return errors.Join(err, b.index.Close())
}
