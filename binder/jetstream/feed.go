package jetstream

import (
	"errors"
	"time"

	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const (
	// pullWait is short because a pull cannot be called off without the risk of
	// stranding a message on its way, so Close waits for it.
	pullWait = 500 * time.Millisecond
	// checkInterval is how often an idle consumer asks if it still exists on the server.
	checkInterval = 10 * time.Second
)

var rejoinBackoff = binder.Backoff{Initial: 100 * time.Millisecond, Max: 2 * time.Second}

// feed passes messages to receive until the consumer takes no more.
func (c *consumer) feed() {
	for d := c.durable.Load(); d != nil; d = c.rejoin() {
		c.durable.Store(d)
		from := c.pull
		if d.push != nil {
			from = c.accept
		}
		if err := from(d); err != nil && c.taking.Err() == nil {
			c.logger.Warn("cannot read messages; trying until it works", "error", err)
		}
	}
}

// rejoin returns nil if the consumer is closed first.
func (c *consumer) rejoin() *durable {
	for failures := 1; running.Sleep(c.taking, rejoinBackoff.Delay(failures)); failures++ {
		if d, err := c.binder.ensureDurable(c.taking, c.config); err == nil {
			return d
		}
	}
	return nil
}

// pull asks for no more than the handlers can soon start on.
func (c *consumer) pull(d *durable) error {
	for heard := time.Now(); c.taking.Err() == nil; {
		c.mu.Lock()
		room := c.room()
		c.mu.Unlock()
		if room <= 0 {
			select {
			case <-c.freed:
			case <-c.taking.Done():
			}
			continue
		}
		if !c.binder.conn.IsConnected() {
			// Pulls would pile up in the client, and take messages that nobody waits for.
			running.Sleep(c.taking, reconnectWait)
			continue
		}
		batch, err := d.pull.Fetch(room, js.FetchMaxWait(pullWait))
		if err != nil {
			return err
		}
		for msg := range batch.Messages() {
			c.receive(msg)
			heard = time.Now()
		}
		if err := batch.Error(); err != nil {
			return err
		}
		if time.Since(heard) > checkInterval {
			if _, err := d.pull.Info(c.taking); isGone(err) {
				return err
			}
			heard = time.Now()
		}
	}
	return nil
}

// accept takes what the server pushes, which maxAckPending bounds.
func (c *consumer) accept(d *durable) error {
	subscription, err := d.push.Consume(c.receive)
	if err != nil {
		return err
	}
	closed := subscription.Closed()
	for err == nil && running.Sleep(c.taking, checkInterval) {
		select {
		case <-closed:
			return js.ErrConsumerDeleted
		default:
		}
		if _, err = d.push.Info(c.taking); !isGone(err) {
			err = nil
		}
	}
	if !c.binder.conn.IsConnected() {
		subscription.Stop()
		return err
	}
	subscription.Drain()
	select {
	case <-closed:
	case <-time.After(requestTimeout):
	}
	return err
}

func isGone(err error) bool {
	return errors.Is(err, js.ErrConsumerNotFound) || errors.Is(err, js.ErrStreamNotFound)
}
