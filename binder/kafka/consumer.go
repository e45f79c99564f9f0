package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const (
	// joinWait is the longest that binding waits for a rebalance, which the slowest handler
	// in the group can hold up. The consumer then goes on joining by itself.
	joinWait = 15 * time.Second
	// rebalanceWait is how long a rebalance waits for running handlers.
	rebalanceWait = 5 * time.Minute
	// fetchWait is how long a partition that was paused may wait for its next fetch.
	fetchWait = 500 * time.Millisecond
	// pollSize is the most records that are admitted under one lock.
	pollSize   = 1024
	errorPause = 250 * time.Millisecond
)

// A consumer is one member of a group, with a client of its own.
type consumer struct {
	settings    *settings
	warnings    running.Warnings
	config      binder.ConsumerConfig
	handler     binder.Handler
	concurrency int
	// starts has where to begin a partition for which the group has no offset. One
	// that is not there begins at its oldest record.
	starts map[int32]int64

	taking, handling context.Context
	joined           chan error // takes the first outcome
	roomToPoll       running.Signal
	pausesChanged    running.Signal
	workers          sync.WaitGroup

	// committing keeps a commit from overtaking a later one. It comes before mu.
	committing    sync.Mutex
	metadataLimit int

	mu                      sync.Mutex
	partitions              map[int32]*partition
	ready                   queue
	started, sleeping, busy int // workers
	workReady, idle         sync.Cond
}

func newConsumer(b *Binder, config binder.ConsumerConfig, starts map[int32]int64, handler binder.Handler) *consumer {
	c := &consumer{
		settings: b.settings, warnings: running.Warnings{Logger: b.logger.With("topic", config.Destination, "group", config.Group)},
		config: config, handler: handler, concurrency: running.Concurrency(config), starts: starts,
		joined: make(chan error, 1), roomToPoll: running.NewSignal(), pausesChanged: running.NewSignal(),
		metadataLimit: maxProgressBytes, partitions: make(map[int32]*partition),
	}
	c.workReady.L, c.idle.L = &c.mu, &c.mu
	return c
}

func (c *consumer) awaitJoin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, joinWait)
	defer cancel()
	select {
	case err := <-c.joined:
		return err
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return nil
		}
		return ctx.Err()
	}
}

func (c *consumer) reportJoin(err error) {
	select {
	case c.joined <- err:
	default:
	}
}

func (c *consumer) run(taking, handling context.Context) {
	c.taking, c.handling = taking, handling
	connected, disconnect := context.WithCancel(context.Background())
	defer disconnect()
	client, err := kgo.NewClient(slices.Concat(c.settings.client, c.settings.consumer, []kgo.Opt{
		kgo.WithContext(connected), kgo.ConsumerGroup(c.config.Group), kgo.ConsumeTopics(c.config.Destination),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(fetchWait),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.RebalanceTimeout(rebalanceWait),
		kgo.OnPartitionsAssigned(c.assigned), kgo.OnOffsetsFetched(c.inherit), kgo.AdjustFetchOffsetsFn(c.position),
		kgo.OnPartitionsRevoked(c.revoked), kgo.OnPartitionsLost(c.lost),
	})...)
	if err != nil {
		c.reportJoin(err)
		return
	}
	holding, release := context.WithCancel(context.Background())
	var helpers sync.WaitGroup
	helpers.Go(func() { c.keepCommitting(holding, client) })
	helpers.Go(func() { c.keepPausing(client) })

	c.keepPolling(client)

	c.mu.Lock()
	c.started, c.sleeping = c.concurrency, 0 // No more are started.
	c.workReady.Broadcast()
	c.mu.Unlock()
	c.workers.Wait()
	release()
	helpers.Wait()

	// Leaving revokes the partitions, which commits. It must end though no broker answers.
	defer time.AfterFunc(2*commitWait, disconnect).Stop()
	client.Close()
	c.surrender()
}

func (c *consumer) keepPolling(client *kgo.Client) {
	for c.awaitRoom() {
		fetches := client.PollRecords(c.taking, pollSize)
		c.mu.Lock()
		fetches.EachRecord(c.admit)
		c.mu.Unlock()
		client.AllowRebalance()

		failed := false
		fetches.EachError(func(_ string, _ int32, err error) {
			if failed = c.taking.Err() == nil; failed {
				c.warnings.Warn("cannot read from Kafka; trying again", err)
			}
			if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
				c.reportJoin(refusal)
			}
		})
		if failed && fetches.NumRecords() == 0 {
			running.Sleep(c.taking, errorPause)
		}
	}
}

// awaitRoom reports false once taking has ended.
func (c *consumer) awaitRoom() bool {
	for c.taking.Err() == nil {
		c.mu.Lock()
		waiting := c.ready.len()
		c.mu.Unlock()
		if waiting <= c.settings.readAhead {
			return true
		}
		select {
		case <-c.roomToPoll:
		case <-c.taking.Done():
		}
	}
	return false
}

func (c *consumer) keepPausing(client *kgo.Client) {
	for {
		select {
		case <-c.pausesChanged:
		case <-c.taking.Done():
			return
		}
		var pause, resume []int32
		c.mu.Lock()
		for _, p := range c.partitions {
			if p.paused = p.wantsPause(); p.paused {
				pause = append(pause, p.id)
			}
		}
		c.mu.Unlock()
		// The client remembers a pause even of a partition that has since been revoked.
		for _, id := range client.PauseFetchPartitions(map[string][]int32{c.config.Destination: pause})[c.config.Destination] {
			if !slices.Contains(pause, id) {
				resume = append(resume, id)
			}
		}
		client.ResumeFetchPartitions(map[string][]int32{c.config.Destination: resume})
	}
}
