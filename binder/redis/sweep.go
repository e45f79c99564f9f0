package redis

import (
	"time"

	"example.com/tribus/binder/internal/running"
)

const (
	// idleSweep is the gap between sweeps while no entry has failed, and so how long
	// what another instance hands back may wait.
	idleSweep = time.Second
	// busySweep is the gap while failed entries wait.
	busySweep = 100 * time.Millisecond
	// Redis looks at every waiting entry to find the due ones, so a sweep is followed
	// by a rest of this many times what looking took.
	sweepRest = 10
)

// A sweeper takes the failed entries that are due, and those of dead instances.
type sweeper struct {
	*consumer
	reclaimed time.Time
	// What the last sweep found.
	looking time.Duration
	waiting bool
}

func (s *sweeper) keepSweeping() {
	for running.Sleep(s.taking, min(sweepRest*s.looking, 10*idleSweep)) {
		gap := idleSweep
		if s.waiting {
			gap = busySweep
		}
		select {
		case <-time.After(gap):
		case <-s.retryPlanned:
		case <-s.taking.Done():
		}
		s.sweep()
	}
}

func (s *sweeper) sweep() {
	waiting, err := s.pending(s.taking, s.retrying(), 0, "-", 1)
	if s.waiting = len(waiting) > 0; s.waiting {
		err = s.takeIdle(s.retrying(), longestDelay)
	}
	if every := s.settings.reclaimEvery; err == nil && s.settings.lease > 0 && every > 0 && time.Since(s.reclaimed) >= every {
		s.reclaimed = time.Now()
		err = s.takeIdle(s.name, s.settings.lease)
	}
	if err != nil && !isGone(err) && s.taking.Err() == nil {
		s.warnings.Warn("cannot take pending entries from Redis; trying again", err)
	}
}

// takeIdle goes once through a consumer's entries, and takes those idle for so long.
func (s *sweeper) takeIdle(owner string, idle time.Duration) error {
	for start := "-"; ; {
		room := s.await(s.roomToClaim, s.claimRoom)
		if room == 0 {
			return nil
		}
		began := time.Now()
		entries, err := s.pending(s.taking, owner, idle, start, room)
		if err != nil {
			return err
		}
		s.looking = time.Since(began)
		jobs, err := s.claim(s.handling, entries, idle)
		if s.take(jobs); err != nil || len(entries) < room {
			return err
		}
		start = "(" + entries[len(entries)-1].ID
	}
}

// claimRoom returns how many entries a sweep may take. It needs mu.
func (c *consumer) claimRoom() int {
	if c.isBacklogged() {
		return 0
	}
	return c.concurrency - c.claimed
}
