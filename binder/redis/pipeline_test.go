package redis

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	goredis "github.com/redis/go-redis/v9"
)

// A heldServer takes the place of the network. A round trip ends when its size is received.
type heldServer chan int

func (heldServer) DialHook(next goredis.DialHook) goredis.DialHook          { return next }
func (heldServer) ProcessHook(next goredis.ProcessHook) goredis.ProcessHook { return next }
func (s heldServer) ProcessPipelineHook(goredis.ProcessPipelineHook) goredis.ProcessPipelineHook {
	return func(_ context.Context, commands []goredis.Cmder) error {
		s <- len(commands)
		return nil
	}
}

func TestCallersShareRoundTripsUpToABound(t *testing.T) {
	client := goredis.NewClient(&goredis.Options{Addr: "127.0.0.1:0"})
	defer client.Close()
	synctest.Test(t, func(t *testing.T) {
		trips, outcomes := make(heldServer), make(chan error, 2000)
		client.AddHook(trips)
		p := pipeline{client: client}
		call := func(ctx context.Context) {
			go func() { outcomes <- p.run(ctx, []goredis.Cmder{goredis.NewCmd(ctx, "ping")}, 0) }()
			synctest.Wait()
		}
		for range 1 + 1024 + 5 {
			call(t.Context())
		}
		impatient, cancel := context.WithCancel(t.Context())
		call(impatient)
		cancel()
		if err := <-outcomes; !errors.Is(err, context.Canceled) {
			t.Errorf("a caller that gave up got %v", err)
		}

		if lone, full := <-trips, <-trips; lone != 1 || full != 1024 {
			t.Errorf("the first trips had %d and %d commands", lone, full)
		}
		for left := 5; left > 0; {
			left -= <-trips
		}
		if synctest.Wait(); len(outcomes) != 1+1024+5 || p.busy {
			t.Errorf("%d callers have returned, and busy is %v", len(outcomes), p.busy)
		}
	})
}
