package main

import (
	"context"
	"sync/atomic"
	"testing"

	"example.com/tribus"
	"example.com/tribus/examples/internal/exampletest"
	"example.com/tribus/internal/binarytest"
)

func TestWorkersComeAndGoWithoutLoss(t *testing.T) {
	const buyers, stock = 1000, 10
	config, data := exampletest.Config(t, tribus.StartTest(t), "app.yaml"), t.TempDir()
	var screened [buyers]atomic.Int32

	// Each worker holds on to its first purchases until it is told to stop or the sale
	// is let run, so that all three take part and one leaves with its hands full.
	resume := make(chan struct{})
	addWorker := func() (stop func()) {
		var busy atomic.Int64
		stop = exampletest.Go(t, func(ctx context.Context) error {
			return runWorker(ctx, config, data, stock, func(p purchase) {
				busy.Add(1)
				select {
				case <-resume:
				case <-ctx.Done():
				}
				screened[p.Buyer].Add(1)
			})
		})
		binarytest.Eventually(t, "the worker is full", func() bool { return int(busy.Load()) == config.Consumers["checkout"].Concurrency })
		return stop
	}

	sold := make(chan int, 1)
	exampletest.Go(t, func(ctx context.Context) error {
		winners, err := runCrowd(ctx, config, buyers)
		sold <- winners
		return err
	})
	stopFirst := addWorker()
	addWorker()
	addWorker()
	stopFirst()
	close(resume)

	if winners := binarytest.Receive(t, "the end of the sale", sold); winners != stock {
		t.Errorf("sold %d units of %d", winners, stock)
	}
	for buyer := range screened {
		if times := screened[buyer].Load(); times != 1 {
			t.Errorf("buyer %d was served %d times", buyer, times)
		}
	}
}
