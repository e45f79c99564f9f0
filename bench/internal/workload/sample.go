package workload

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
)

// callers is how many goroutines share a connection, as a service's handlers do.
const callers = 64

// sample picks up to size numbers below count, some perhaps twice. It starts with
// the two ends, where a recovery is most likely to go wrong.
func sample(size, count int, seed uint64) []int {
	random := rand.New(rand.NewPCG(seed, 1))
	picked := []int{0, count - 1}
	for len(picked) < min(size, count) {
		picked = append(picked, random.IntN(count))
	}
	return picked
}

// callConcurrently makes one call for each number below count, spread over the callers.
func callConcurrently(ctx context.Context, t *Trial, count int, call func(i int) error) error {
	var drawn atomic.Int64
	var running sync.WaitGroup
	for range callers {
		running.Go(func() {
			for ctx.Err() == nil {
				i := int(drawn.Add(1)) - 1
				if i >= count {
					return
				}
				t.failOn(call(i))
			}
		})
	}
	running.Wait()
	return context.Cause(ctx)
}
