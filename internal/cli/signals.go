package cli

import (
	"context"
	"os"
)

// untilSignal calls run with a context that the next signal ends, and reports
// whether one did.
func untilSignal(signals <-chan os.Signal, run func(context.Context)) bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		run(ctx)
	}()
	select {
	case <-signals:
		cancel()
		<-done
		return true
	case <-done:
		return false
	}
}
