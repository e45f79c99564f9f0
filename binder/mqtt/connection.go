package mqtt

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
)

const (
	// answerTimeout is how long the broker may take over anything.
	answerTimeout = 20 * time.Second
	// farewellTimeout is how long closing waits for the broker.
	farewellTimeout = 5 * time.Second
	keepAlive       = 30 * time.Second
	// unusedFilter is one to which no session subscribes.
	unusedFilter = "tribus/closing"
)

// A connection is a client that is used until its first failure. The client's own
// reconnection would send publishes long after their callers were told they failed.
type connection struct {
	client paho.Client
	// open ends with the connection, and its cause says why.
	open context.Context
	end  context.CancelCauseFunc
}

func (s *session) dial(ctx context.Context) (*connection, error) {
	c := new(connection)
	c.open, c.end = context.WithCancelCause(context.Background())
	options := paho.NewClientOptions().
		SetClientID(s.clientID).SetCleanSession(s.clean).SetTLSConfig(s.settings.tls).
		SetAutoReconnect(false).SetKeepAlive(keepAlive).SetWriteTimeout(answerTimeout).
		SetAutoAckDisabled(true).
		SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) { s.held.receive(m) }).
		SetConnectionLostHandler(func(_ paho.Client, err error) { c.end(fmt.Errorf("lost the MQTT broker: %w", err)) })
	options.Servers = []*url.URL{s.settings.broker}
	if deadline, ok := ctx.Deadline(); ok {
		options.SetConnectTimeout(max(time.Until(deadline), time.Millisecond))
	}
	c.client = paho.NewClient(options)
	connecting := c.client.Connect()
	if err := c.await(ctx, connecting); err != nil {
		c.end(err)
		go func() {
			// An attempt cannot be called off, and must not be left holding the session.
			<-connecting.Done()
			c.client.Disconnect(0)
		}()
		return nil, fmt.Errorf("cannot connect to the MQTT broker: %w", err)
	}
	return c, nil
}

// IsClosed implements [redial.Conn].
func (c *connection) IsClosed() bool { return c.open.Err() != nil }

// await also ends with the connection, which the client's tokens do not.
func (c *connection) await(ctx context.Context, token paho.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	default:
	}
	select {
	case <-token.Done():
		return token.Error()
	case <-c.open.Done():
		return context.Cause(c.open)
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(answerTimeout):
		// What it has not answered would otherwise pile up in the client.
		err := errors.New("the MQTT broker did not answer in time")
		c.client.Disconnect(0)
		c.end(err)
		return err
	}
}

func (c *connection) subscribe(ctx context.Context, filter string, qos byte) error {
	token := c.client.Subscribe(filter, qos, nil).(*paho.SubscribeToken)
	if err := c.await(ctx, token); err != nil {
		return fmt.Errorf("cannot subscribe to %q: %w", filter, err)
	}
	for _, granted := range token.Result() {
		if granted == 0 || granted > 2 {
			return fmt.Errorf("the MQTT broker refuses a subscription to %q with acknowledgements (code %#x)", filter, granted)
		}
	}
	return nil
}

func (c *connection) hangUp() {
	// Acknowledgements get no answer. The answer to this shows that the broker has read
	// them, before the session's next connection can make it send their messages again.
	ctx, cancel := context.WithTimeout(context.Background(), farewellTimeout)
	defer cancel()
	_ = c.await(ctx, c.client.Unsubscribe(unusedFilter))
	c.client.Disconnect(uint(farewellTimeout.Milliseconds()))
	c.end(errors.New("the connection to the MQTT broker was closed"))
}
