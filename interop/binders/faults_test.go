//go:build interop

package binders

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/binarytest"
)

func ordersFor(group string) binder.ConsumerConfig {
	return binder.ConsumerConfig{Destination: "orders", Group: group, Concurrency: 4}
}

// A tally counts the deliveries of each body.
type tally struct {
	mu   sync.Mutex
	seen map[string]int
}

func newTally() *tally { return &tally{seen: make(map[string]int)} }

func (s *tally) add(body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen[body]++
}

func (s *tally) count(body string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen[body]
}

// await waits for the numbers from first up to end.
func (s *tally) await(t *testing.T, first, end int) {
	t.Helper()
	for n := first; n < end; n++ {
		binarytest.Eventually(t, fmt.Sprintf("message %d arrives", n), func() bool { return s.count(strconv.Itoa(n)) > 0 })
	}
}

func (s *tally) consume(t *testing.T, b binder.Binder, group string) binder.Consumer {
	t.Helper()
	consumer, err := b.BindConsumer(t.Context(), ordersFor(group), func(_ context.Context, d *binder.Delivery) error {
		s.add(string(d.Body))
		return nil
	})
	must(t, err)
	return consumer
}

func ordersProducer(t *testing.T, b binder.Binder) binder.Producer {
	t.Helper()
	producer, err := b.BindProducer(t.Context(), binder.ProducerConfig{Destination: "orders"})
	must(t, err)
	return producer
}

func numbers(first, end int) []binder.Message {
	var messages []binder.Message
	for n := first; n < end; n++ {
		messages = append(messages, binder.Message{Body: []byte(strconv.Itoa(n))})
	}
	return messages
}

// victimVariable turns the test binary into a consumer that is to be killed.
const victimVariable = "TRIBUS_TEST_VICTIM"

type victimOrders struct {
	Type, Prefix string
	Metadata     map[string]string
	Finish       int32
}

// beVictim finishes some messages, and never returns from the handlers of the rest.
func beVictim(encoded string) error {
	var orders victimOrders
	if err := json.Unmarshal([]byte(encoded), &orders); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*binarytest.Patience)
	defer cancel()
	b, err := binder.Open(ctx, orders.Type, orders.Metadata, nil)
	if err != nil {
		return err
	}
	var taken atomic.Int32
	_, err = prefixed{b, orders.Prefix}.BindConsumer(ctx, ordersFor("g"), func(_ context.Context, d *binder.Delivery) error {
		if taken.Add(1) > orders.Finish {
			fmt.Printf("holding %s\n", d.Body)
			select {}
		}
		fmt.Printf("finished %s\n", d.Body)
		return nil
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return errors.New("nobody killed this consumer")
}

func killedConsumerLosesNothing(t *testing.T, c corner) {
	const count = 200
	b, got := c.Connect(), newTally()
	must(t, got.consume(t, b, "g").Close(t.Context()))
	must(t, errors.Join(ordersProducer(t, b).PublishAll(t.Context(), numbers(0, count))...))

	orders, err := json.Marshal(victimOrders{c.Type, c.prefix, c.Metadata, count / 4})
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), victimVariable+"="+string(orders))
	victim := binarytest.Spawn(t, cmd)
	victim.Await(&victim.Stdout, "holding")
	victim.Kill()

	for line := range strings.Lines(victim.Stdout.String()) {
		if body, finished := strings.CutPrefix(strings.TrimSpace(line), "finished "); finished {
			got.add(body)
		}
	}
	got.consume(t, b, "g")
	got.await(t, 0, count)
}

// binderOutlivesARestart stops the server under a stream of messages.
func binderOutlivesARestart(t *testing.T, c corner) {
	const settled, early, count = 20, 100, 200
	b, live, away := c.Connect(), newTally(), newTally()
	producer := ordersProducer(t, b)
	live.consume(t, b, "live")
	consumer := away.consume(t, b, "away")
	must(t, errors.Join(producer.PublishAll(t.Context(), numbers(0, settled))...))
	away.await(t, 0, settled)
	must(t, consumer.Close(t.Context()))

	publish := func(m *binder.Message) error {
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		return producer.Publish(ctx, m)
	}
	// The stream ends at its first failure, or else when it runs out.
	streamed := make(chan int, 1)
	go func() {
		n := settled
		for n < 100*count && publish(&numbers(n, n+1)[0]) == nil {
			n++
		}
		streamed <- n
	}()
	live.await(t, 0, early)
	c.Server.stop(syscall.SIGTERM)
	stored := binarytest.Receive(t, "the stream to end", streamed)
	if publish(&binder.Message{}) == nil {
		t.Error("a publish succeeded while the server was down")
	}
	c.Server.start()

	for _, m := range numbers(stored, stored+count) {
		binarytest.Eventually(t, "a publish succeeds again", func() bool { return publish(&m) == nil })
	}
	live.await(t, 0, stored+count)
	away.consume(t, b, "away")
	away.await(t, settled, stored+count)
	for n := range settled {
		if times := away.count(strconv.Itoa(n)); times != 1 {
			t.Errorf("message %d was acknowledged before the restart, yet came %d times", n, times)
		}
	}
}
