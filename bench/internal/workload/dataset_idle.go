package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// idleFor is long enough for a checkpoint that is due by time.
	idleFor = 35 * time.Second
	// settleFor lets the work that creating or restarting leaves behind come to an end.
	settleFor     = 35 * time.Second
	streamsAtOnce = 16
)

// fillStreams makes one stream for each of the trial's messages, and stores that message in it.
func fillStreams(ctx context.Context, t *Trial) error {
	return t.Measure(func() error {
		for first := range streamsAtOnce {
			js, err := connectJetStream(ctx, t)
			if err != nil {
				return err
			}
			t.start(func() error {
				for i := first; i < t.Messages; i += streamsAtOnce {
					name := fmt.Sprint("s", i)
					if _, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Replicas: len(t.Nodes)}); err != nil {
						return fmt.Errorf("create stream %s: %w", name, err)
					}
					if _, err := js.Publish(ctx, name, make([]byte, smallBytes)); err != nil {
						return fmt.Errorf("publish to %s: %w", name, err)
					}
				}
				return nil
			})
		}
		t.background.Wait()
		return context.Cause(ctx)
	})
}

func countStreams(ctx context.Context, t *Trial) error {
	js, err := connectJetStream(ctx, t)
	if err != nil {
		return err
	}
	return t.Measure(func() error {
		account, err := js.AccountInfo(ctx)
		if err == nil && (account.Streams != t.Messages || account.Store < uint64(t.Messages*smallBytes)) {
			return fmt.Errorf("there are %d streams with %d bytes, want %d with a message each", account.Streams, account.Store, t.Messages)
		}
		return err
	})
}

var idleStep = &Step{Idle: true, Workload: Workload{Name: "idle", drive: func(ctx context.Context, t *Trial) error {
	if err := pause(ctx, settleFor); err != nil {
		return err
	}
	return t.Measure(func() error { return pause(ctx, idleFor) })
}}}
