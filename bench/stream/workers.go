//go:build unix

package main

import (
	"context"
	"encoding/json"
	"log"
	"sync"
)

func encode(o order) []byte {
	body, _ := json.Marshal(&o) // An order always can be.
	return body
}

func decode(body []byte) (o order) {
	if err := json.Unmarshal(body, &o); err != nil {
		log.Fatal(err)
	}
	return o
}

// work has the handlers take from queue until it is closed.
func work[T any](queue <-chan T, handle func(T)) (wait func()) {
	var workers sync.WaitGroup
	for range *concurrency {
		workers.Go(func() {
			for item := range queue {
				handle(item)
			}
		})
	}
	return workers.Wait
}

// poll is for a client that fetches a batch and then acknowledges it as one. It calls next
// until it is stopped, with a function that returns once all the bodies are handled.
func poll(handle func(order), next func(ctx context.Context, handleAll func(bodies [][]byte)) error) (stop func() error) {
	var batch sync.WaitGroup
	queue, failed := make(chan []byte, prefetch), make(chan error, 1)
	wait := work(queue, func(body []byte) {
		handle(decode(body))
		batch.Done()
	})
	handleAll := func(bodies [][]byte) {
		batch.Add(len(bodies))
		for _, body := range bodies {
			queue <- body
		}
		batch.Wait()
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(failed)
		defer close(queue)
		for ctx.Err() == nil {
			if err := next(ctx, handleAll); err != nil && ctx.Err() == nil {
				failed <- err
				return
			}
		}
	}()
	return func() error {
		cancel()
		wait()
		return <-failed
	}
}
