package redis

import (
	"context"
	"maps"
	"slices"
	"time"

	"example.com/tribus/binder/internal/running"
)

const (
	// verdictWait is how long verdicts are gathered, and so about what a crash repeats
	// of finished work.
	verdictWait = 5 * time.Millisecond
	// reportWait lets a consumer close though Redis hangs and readTimeout is off.
	reportWait       = 15 * time.Second
	renewalsPerLease = 4
	// Another instance may have a lease where this one has none, or a shorter one.
	minRenewalGap, maxRenewalGap = 10 * time.Millisecond, 15 * time.Second
)

// keepSettling passes on verdicts and renews leases until holding ends. That one
// goroutine does both keeps a renewal from following a failure, and undoing its delay.
func (c *consumer) keepSettling(holding context.Context) {
	gap := maxRenewalGap
	if c.settings.lease > 0 {
		gap = min(max(c.settings.lease/renewalsPerLease, minRenewalGap), gap)
	}
	renewal := time.NewTicker(gap)
	defer renewal.Stop()
	for {
		renew := false
		select {
		case <-c.verdictGiven:
			running.Sleep(holding, verdictWait)
		case <-renewal.C:
			renew = true
		case <-holding.Done():
		}
		last := holding.Err() != nil
		switch err := c.report(renew); {
		case err != nil && last:
			c.warnings.Logger.Warn("cannot acknowledge to Redis, so finished messages will come again", "error", err)
		case err != nil:
			c.warnings.Warn("cannot acknowledge to Redis; trying again", err)
			running.Sleep(holding, errorPause)
			c.verdictGiven.Raise()
		}
		if last {
			return
		}
	}
}

// report forgets verdicts only once Redis has them.
func (c *consumer) report(renew bool) error {
	var held []string
	c.mu.Lock()
	finished, failed := c.finished, c.failed // Handlers only append to these.
	if renew {
		held = slices.Collect(maps.Keys(c.held))
	}
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.Background(), reportWait)
	defer cancel()
	if err := c.settle(ctx, finished, failed, held); err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isBacklogged() {
		c.roomToRead.Raise()
		c.roomToClaim.Raise()
	}
	c.finished, c.failed = slices.Delete(c.finished, 0, len(finished)), slices.Delete(c.failed, 0, len(failed))
	if len(failed) > 0 {
		c.retryPlanned.Raise()
	}
	return nil
}
