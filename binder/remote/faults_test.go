package remote

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"example.com/tribus/binder"
)

// Whatever breaks, each accepted message is handled, and those of one key first succeed in order.
func TestFaultsLoseAndReorderNothing(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			withNode(t, func(n *node) { runFaults(n, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func runFaults(n *node, random *rand.Rand) {
	var mu sync.Mutex
	handled := make(map[string][]int)
	handler := func(ctx context.Context, d *binder.Delivery) error {
		number, _ := strconv.Atoi(string(d.Body))
		select {
		case <-time.After(time.Duration(number%5) * 100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
		if d.Attempt == 1 && number%7 == 0 {
			return errors.New("failed")
		}
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(handled[d.Key], number) {
			handled[d.Key] = append(handled[d.Key], number)
		}
		return nil
	}
	clients := []*client{n.newClient(), n.newClient(), n.newClient()}
	for _, c := range clients {
		_, err := c.BindConsumer(n.Context(), binder.ConsumerConfig{Destination: "orders", Group: "g", Ordered: true, Concurrency: 2}, handler)
		check(n, err)
	}

	producer, accepted := clients[0].producer(), make(map[int]string)
	for number := range 150 {
		key := strconv.Itoa(random.IntN(4))
		if producer.Publish(n.Context(), &binder.Message{Key: key, Body: []byte(strconv.Itoa(number))}) == nil {
			accepted[number] = key
		}
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
		switch conn := clients[random.IntN(len(clients))].conn.Load(); random.IntN(30) {
		case 0:
			n.Restart()
		case 1:
			conn.muted.Store(true)
		case 2, 3:
			conn.Close()
		}
	}
	time.Sleep(3 * time.Minute)

	mu.Lock()
	defer mu.Unlock()
	if len(accepted) < 100 {
		n.Errorf("only %d messages were accepted", len(accepted))
	}
	for number, key := range accepted {
		if !slices.Contains(handled[key], number) {
			n.Errorf("message %d was lost", number)
		}
	}
	for key, numbers := range handled {
		if !slices.IsSorted(numbers) {
			n.Errorf("key %s went %v", key, numbers)
		}
	}
}
