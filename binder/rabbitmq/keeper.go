package rabbitmq

import (
	"context"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tribus/binder/internal/running"
)

const (
	// keeperShift is the longest that a keeper withholds a message from the rest of its group.
	keeperShift = 2 * time.Second
	// maxKeepers bounds the queues that are kept, each of which takes a channel.
	maxKeepers = 256
)

// keepers stand in for the last consumer of a queue that the broker would delete with
// it, until there is another or the binder closes. A sidecar closes its consumers
// while its app is down, which must not cost the backlog.
type keepers struct {
	mu        sync.Mutex
	consumers map[string]int                // by queue
	dismiss   map[string]context.CancelFunc // by queue, if it is kept
	closed    bool
	working   sync.WaitGroup
}

func newKeepers() *keepers {
	return &keepers{consumers: make(map[string]int), dismiss: make(map[string]context.CancelFunc)}
}

// relieve notes a consumer that the broker has just been told of.
func (k *keepers) relieve(queue string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.consumers[queue]++
	if dismiss := k.dismiss[queue]; dismiss != nil {
		dismiss()
		delete(k.dismiss, queue)
	}
}

// replace must return before the broker hears that a consumer has gone.
func (k *keepers) replace(conn *connection, queue string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.consumers[queue]--; k.consumers[queue] > 0 {
		return
	}
	delete(k.consumers, queue)
	if k.closed || len(k.dismiss) >= maxKeepers {
		return
	}
	shift := startShift(conn, queue)
	if shift == nil {
		return
	}
	needed, dismiss := context.WithCancel(context.Background())
	k.dismiss[queue] = dismiss
	k.working.Go(func() {
		// A consumer cannot be sent less than one message. Taking turns gives that one
		// back, and gives way to a consumer that waits to be the single active one.
		for running.Sleep(needed, keeperShift) && !shift.IsClosed() {
			if next := startShift(conn, queue); next != nil {
				_ = conn.ask(shift.Close) // If it fails, the channel is closed all the same.
				shift = next
			}
		}
		_ = conn.ask(shift.Close)
	})
}

// startShift returns a channel that is the queue's least favoured consumer, or nil.
func startShift(conn *connection, queue string) (shift *amqp.Channel) {
	_ = conn.ask(func() error { // A failure means that the connection or the queue has gone.
		ch, err := conn.Channel()
		if err == nil {
			err = ch.Qos(1, 0, false)
		}
		if err == nil {
			_, err = ch.Consume(queue, consumerTag, false, false, false, false, amqp.Table{"x-priority": int32(-1)})
		}
		if err == nil {
			shift = ch
		}
		return err
	})
	return shift
}

func (k *keepers) close() {
	k.mu.Lock()
	k.closed = true
	for _, dismiss := range k.dismiss {
		dismiss()
	}
	k.mu.Unlock()
	k.working.Wait()
}
