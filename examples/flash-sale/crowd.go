package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/tribus/stream"
)

// runCrowd opens a new sale, has every buyer try at once, and waits for all the outcomes.
func runCrowd(ctx context.Context, config stream.Config, buyers int) (winners int, err error) {
	if buyers < 1 {
		return 0, errors.New("a sale needs at least one buyer")
	}
	sale, allAnswered := rand.Text(), make(chan struct{})
	var mu sync.Mutex
	answered := make(map[int]bool)
	count := func(_ context.Context, o outcome) error {
		mu.Lock()
		defer mu.Unlock()
		if o.Sale != sale || answered[o.Buyer] {
			return nil
		}
		if o.Won {
			winners++
		}
		if answered[o.Buyer] = true; len(answered) == buyers {
			close(allAnswered)
		}
		return nil
	}
	purchases := stream.NewProducer[purchase]("purchases")
	app, err := stream.Start(ctx, config, purchases, stream.Consumer("outcomes", count))
	if err != nil {
		return 0, err
	}

	// Sends that are under way together share the broker's syncs.
	start := time.Now()
	var crowd errgroup.Group
	crowd.SetLimit(256)
	for buyer := range buyers {
		crowd.Go(func() error { return purchases.Send(ctx, purchase{sale, buyer}) })
	}
	if err = crowd.Wait(); err == nil {
		log.Printf("the broker took %d purchases in %v", buyers, time.Since(start).Round(time.Millisecond))
		select {
		case <-allAnswered:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	err = errors.Join(err, app.Close())
	return winners, err
}
