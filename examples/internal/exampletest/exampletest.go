// Package exampletest runs the examples' services inside their tests.
package exampletest

import (
	"context"
	"sync"
	"testing"

	"example.com/tribus"
	"example.com/tribus/stream"
)

// Config loads an example's own YAML, which finds the broker as it would in production.
func Config(t *testing.T, broker *tribus.Broker, path string) stream.Config {
	t.Helper()
	t.Setenv("BROKER", broker.Addr(tribus.Admin))
	config, err := stream.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// Go runs a service until the test ends or calls stop, which waits for it.
func Go(t *testing.T, service func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := service(ctx); err != nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}
