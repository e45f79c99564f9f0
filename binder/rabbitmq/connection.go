package rabbitmq

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// answerTimeout is how long the broker may take over anything.
const answerTimeout = 30 * time.Second

// A connection puts limits on the client's waiting, which has none of its own.
type connection struct {
	*amqp.Connection
	socket  net.Conn
	blocked atomic.Pointer[string] // why the broker reads no publishes, if so
	// watchers end with the connection.
	watchers sync.WaitGroup
}

// impatientSocket fails a write that the broker does not take.
type impatientSocket struct{ net.Conn }

func (s impatientSocket) Write(p []byte) (int, error) {
	_ = s.SetWriteDeadline(time.Now().Add(answerTimeout)) // It fails only if the write will.
	return s.Conn.Write(p)
}

func (b *Binder) dial(ctx context.Context) (*connection, error) {
	s, c := b.settings, new(connection)
	handshaken := func() bool { return true }
	config := amqp.Config{
		Heartbeat: s.heartbeat, TLSClientConfig: s.tls.Clone(), Properties: amqp.NewConnectionProperties(),
		Dial: func(network, address string) (_ net.Conn, err error) {
			if c.socket, err = new(net.Dialer).DialContext(ctx, network, address); err != nil {
				return nil, err
			}
			handshaken = context.AfterFunc(ctx, c.cut)
			return impatientSocket{c.socket}, nil
		},
	}
	if s.clientName != "" {
		config.Properties.SetClientConnectionName(s.clientName)
	}
	if s.saslExternal {
		config.SASL = []amqp.Authentication{new(amqp.ExternalAuth)}
	}
	var err error
	c.Connection, err = amqp.DialConfig(s.url, config)
	if !handshaken() || err != nil {
		return nil, fmt.Errorf("cannot connect to RabbitMQ: %w", cmp.Or(ctx.Err(), err))
	}

	blockings, closing := c.NotifyBlocked(make(chan amqp.Blocking, 1)), c.NotifyClose(make(chan *amqp.Error, 1))
	c.watchers.Go(func() {
		for blocking := range blockings {
			if blocking.Active {
				c.blocked.Store(&blocking.Reason)
			} else {
				c.blocked.Store(nil)
			}
		}
		if err := <-closing; err != nil {
			b.logger.Warn("lost a connection to RabbitMQ", "error", err)
		}
	})
	return c, nil
}

func (c *connection) cut() { _ = c.socket.Close() }

// ask runs requests that wait for the broker. If it does not answer, the connection
// is given up, which ends them.
func (c *connection) ask(requests func() error) error {
	defer time.AfterFunc(answerTimeout, c.cut).Stop()
	return requests()
}

// checkUnblocked spares a publisher a wait that could end only in a timeout.
func (c *connection) checkUnblocked() error {
	if reason := c.blocked.Load(); reason != nil {
		return fmt.Errorf("RabbitMQ takes no publishes for now: %s", *reason)
	}
	return nil
}

func (c *connection) hangUp() {
	if c.checkUnblocked() == nil {
		_ = c.ask(c.Close) // Whatever it says, the connection is gone.
	}
	c.cut()
	c.watchers.Wait()
}
