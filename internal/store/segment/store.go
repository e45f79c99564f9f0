package segment

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/store/disk"
)

const (
	// Past softBufferedBytes every tail is written and let go. Past hardBufferedBytes, WaitForRoom
	// waits for that.
	softBufferedBytes = 24 << 20
	hardBufferedBytes = 64 << 20

	// cacheBytes bounds what is remembered of tables.
	cacheBytes = 16 << 20

	writeRetryDelay = 250 * time.Millisecond
)

// Options configure a Store.
type Options struct {
	FS  disk.FS
	Dir string
	// SegmentBytes is the length past which a segment is sealed.
	SegmentBytes int64
	Logger       *slog.Logger
	// Damaged, unless nil, is told of damage that a reader meets. It must not use the store.
	Damaged func(error)
	// Unwritable, unless nil, is told when a write has failed, so that a checkpoint can find out whether for good.
	Unwritable func()
}

// Store is the logs of one data directory, and the goroutines, descriptors and memory they share.
type Store struct {
	segmentBytes int64
	logger       *slog.Logger
	damaged      func(error)
	unwritable   func()
	files        *files
	cache        *cache
	janitor      *janitor

	bufferedBytes atomic.Int64
	// writing is held while tails are written, so that each file is written in order.
	writing sync.Mutex

	mu        sync.Mutex // guards the three sets; may be taken while a log's mutex is held
	changed   []*Log
	buffering map[*Log]struct{}
	full      map[*Log]struct{}

	work    chan struct{}
	room    chan struct{}
	closing chan struct{}
	workers sync.WaitGroup
}

// NewStore starts a store with no logs. Restore those of the last checkpoint, then call Recover.
func NewStore(o Options) *Store {
	s := &Store{
		segmentBytes: o.SegmentBytes,
		logger:       o.Logger,
		damaged:      o.Damaged,
		unwritable:   o.Unwritable,
		files:        newFiles(o.FS, o.Dir),
		cache:        newCache(cacheBytes),
		buffering:    map[*Log]struct{}{},
		full:         map[*Log]struct{}{},
		work:         make(chan struct{}, 1),
		room:         make(chan struct{}, 1),
		closing:      make(chan struct{}),
	}
	s.janitor = newJanitor(s)
	s.workers.Go(s.writeBehind)
	s.workers.Go(s.janitor.run)
	return s
}

// NewLog returns an empty log whose checkpoint rows have keys that start with rowPrefix. With a nil
// prefix the log is volatile.
func (s *Store) NewLog(id LogID, rowPrefix []byte) *Log {
	return &Log{store: s, id: id, rowPrefix: rowPrefix, volatile: rowPrefix == nil, head: head{Summary: Summary{First: 1}}}
}

// Close stops the store's goroutines. What no checkpoint covers is left to the journal.
func (s *Store) Close() {
	close(s.closing)
	s.workers.Wait()
	s.files.close()
}

// WaitForRoom holds the caller back while too much is waiting to be written, or until cancel is
// closed. Only the goroutine that appends may call it.
func (s *Store) WaitForRoom(cancel <-chan struct{}) {
	for s.bufferedBytes.Load() > hardBufferedBytes {
		signal(s.work)
		select {
		case <-s.room:
		case <-cancel:
			return
		}
	}
}

func (s *Store) report(err error) error {
	if s.damaged != nil && isDamage(err) {
		s.damaged(err)
	}
	return err
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (s *Store) noteChanged(l *Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.changed = append(s.changed, l)
}

func (s *Store) noteBuffering(l *Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffering[l] = struct{}{}
}

func (s *Store) noteDrained(l *Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.buffering, l)
}

func (s *Store) noteBuffered(bytes int) {
	if s.bufferedBytes.Add(int64(bytes)) > softBufferedBytes && bytes > 0 {
		signal(s.work)
	}
}

func (s *Store) wantWrite(l *Log) {
	s.mu.Lock()
	s.full[l] = struct{}{}
	s.mu.Unlock()
	signal(s.work)
}

// writeBehind moves tails to their files. A failed write loses nothing, since the bytes stay in
// memory and in the journal, so it is tried until it succeeds.
func (s *Store) writeBehind() {
	var retry <-chan time.Time
	for {
		if retry == nil {
			select {
			case <-s.work:
			case <-s.closing:
				return
			}
		}
		err := s.writeTails(s.bufferedBytes.Load() > softBufferedBytes)
		if err == nil {
			retry = nil
			continue
		}
		if retry == nil {
			s.logger.Error("cannot write a segment; trying until it works", "error", err)
			if s.unwritable != nil {
				s.unwritable()
			}
		}
		retry = time.After(writeRetryDelay)
		select {
		case <-retry:
		case <-s.closing:
			return
		}
	}
}

// writeTails writes the chunks that are full, or all that is buffered.
func (s *Store) writeTails(all bool) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	defer signal(s.room)

	s.mu.Lock()
	set := s.full
	if all {
		set = s.buffering
	}
	logs := slices.Collect(maps.Keys(set))
	clear(s.full)
	s.mu.Unlock()

	for _, l := range logs {
		if err := l.writeTail(all); err != nil {
			return err
		}
	}
	return nil
}
