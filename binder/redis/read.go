package redis

import (
	"context"
	"errors"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"example.com/tribus/binder/internal/running"
)

const (
	// readWait is how long closing may wait for a read. To cut one short could
	// strand its entries until their lease ran out.
	readWait = 250 * time.Millisecond
	// readAhead is how much work is fetched beyond what is being handled. So quick
	// handlers get batches, and slow ones hoard nothing from the rest of the group.
	readAhead = 100 * time.Millisecond
	// maxUnsettled is how many verdicts may wait for Redis before nothing more is taken.
	maxUnsettled = 1 << 16
)

func (c *consumer) keepReading() {
	// A read blocks its connection, which must not be one that publishers wait for.
	options := c.settings.client
	options.PoolSize, options.MinIdleConns = 1, 0
	reader := goredis.NewUniversalClient(&options)
	defer reader.Close()
	defer context.AfterFunc(c.handling, func() { _ = reader.Close() })()

	args := goredis.XReadGroupArgs{Group: c.name, Consumer: c.name, Streams: []string{c.stream, ">"}, Block: readWait}
	var jobs []job
	for last := time.Now(); c.await(c.roomToRead, c.readRoom) > 0; {
		now := time.Now()
		args.Count, last = int64(c.pace(now.Sub(last))), now
		streams, err := reader.XReadGroup(context.Background(), &args).Result()
		for _, stream := range streams {
			for _, entry := range stream.Messages {
				jobs = append(jobs, job{entry: entry, attempt: 1})
			}
		}
		c.take(jobs)
		clear(jobs)
		jobs = jobs[:0]

		if isGone(err) {
			c.warnings.Logger.Warn("the group is gone from Redis, so it starts again at the first entry")
			err = c.create(c.taking)
		}
		if err != nil && !errors.Is(err, goredis.Nil) && c.taking.Err() == nil {
			c.warnings.Warn("cannot read from Redis; trying again", err)
			running.Sleep(c.taking, errorPause)
		}
	}
}

// readRoom is positive once a read is worth its round trip. It needs mu.
func (c *consumer) readRoom() int {
	if c.isBacklogged() {
		return 0
	}
	return c.concurrency + c.ahead/2 - len(c.held)
}

func (c *consumer) isBacklogged() bool { return len(c.finished)+len(c.failed) >= maxUnsettled }

// pace returns how many entries to read, given the time since the last read.
func (c *consumer) pace(elapsed time.Duration) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ahead = int(min(time.Duration(c.handled)*readAhead/max(elapsed, 1), time.Duration(c.settings.queueDepth)))
	c.handled = 0
	return max(c.concurrency+c.ahead-len(c.held), 1)
}
