package redis

import (
	"context"
	"errors"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

// errorPause follows a command that failed.
const errorPause = 250 * time.Millisecond

// A consumer has three goroutines besides its handlers. One reads new entries, one
// sweeps for pending entries that are due, and one tells Redis what became of them.
type consumer struct {
	group
	settings    *settings
	warnings    running.Warnings
	backoff     binder.Backoff
	handler     binder.Handler
	concurrency int

	taking, handling context.Context
	roomToRead       running.Signal
	roomToClaim      running.Signal
	verdictGiven     running.Signal
	retryPlanned     running.Signal

	mu       sync.Mutex
	handlers *running.Pool[job]
	held     map[string]struct{} // the ids of entries that have no verdict yet
	claimed  int                 // how many of those were swept up
	handled  int                 // since the last read
	ahead    int                 // how many entries may wait for a handler
	// The verdicts that Redis has yet to be told.
	finished []string
	failed   []failure
}

type job struct {
	entry   goredis.XMessage
	attempt int
	claimed bool
}

func newConsumer(b *Binder, g group, config binder.ConsumerConfig, handler binder.Handler) *consumer {
	c := &consumer{
		group: g, settings: b.settings, warnings: running.Warnings{Logger: b.logger.With("topic", g.stream, "group", g.name)},
		backoff: config.Backoff, handler: handler, concurrency: running.Concurrency(config), held: make(map[string]struct{}),
		roomToRead: running.NewSignal(), roomToClaim: running.NewSignal(), verdictGiven: running.NewSignal(), retryPlanned: running.NewSignal(),
	}
	// Reading and sweeping each have their own room, so that neither starves the other.
	c.handlers = running.NewPool(c.concurrency, 2*c.concurrency+c.settings.queueDepth, c.handle)
	return c
}

func (c *consumer) run(taking, handling context.Context) {
	c.taking, c.handling = taking, handling
	holding, release := context.WithCancel(context.Background())
	var settling, sweeping sync.WaitGroup
	settling.Go(func() { c.keepSettling(holding) })

	// What an earlier consumer left goes before what is new.
	s := sweeper{consumer: c}
	s.sweep()
	sweeping.Go(s.keepSweeping)
	c.keepReading()

	sweeping.Wait()
	c.handlers.Close()
	release()
	settling.Wait()
}

// take gives entries to the handlers.
func (c *consumer) take(jobs []job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, j := range jobs {
		// If it is held, its lease lapsed while Redis was away, and one verdict will do.
		if _, held := c.held[j.entry.ID]; !held && c.handlers.Add(j) {
			c.held[j.entry.ID] = struct{}{}
			if j.claimed {
				c.claimed++
			}
		}
	}
}

func (c *consumer) handle(j job) {
	err := binder.ErrHandedBack
	if c.taking.Err() == nil {
		d := binder.Delivery{Destination: c.stream, Attempt: j.attempt}
		readEntry(&d, j.entry)
		err = running.Deliver(c.handling, c.handler, &d)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.held, j.entry.ID)
	if err == nil {
		c.finished = append(c.finished, j.entry.ID)
	} else {
		f := failure{id: j.entry.ID, attempts: j.attempt, due: time.Now().Add(running.RetryDelay(c.handling, c.backoff, j.attempt, err))}
		if errors.Is(err, binder.ErrHandedBack) {
			f.attempts--
		}
		c.failed = append(c.failed, f)
	}
	c.verdictGiven.Raise()
	if j.claimed {
		c.claimed--
		c.roomToClaim.Raise()
	}
	if c.handled++; c.readRoom() > 0 {
		c.roomToRead.Raise()
	}
}

// await returns what room returns once that is positive, or zero if taking ends first.
func (c *consumer) await(changed running.Signal, room func() int) int {
	for c.taking.Err() == nil {
		c.mu.Lock()
		n := room()
		c.mu.Unlock()
		if n > 0 {
			return n
		}
		select {
		case <-changed:
		case <-c.taking.Done():
		}
	}
	return 0
}
