package mqtt

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	paho "github.com/eclipse/paho.mqtt.golang"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

// maxExactlyOnce is how many publishes at QoS 2 are in flight at once. Past its own
// limit, 20 by default, Mosquitto acknowledges one and drops it.
const maxExactlyOnce = 10

type producer struct {
	binder *Binder
	topic  string
}

// Publish returns once the broker has acknowledged the message. Only its body is sent.
func (p *producer) Publish(ctx context.Context, m *binder.Message) error {
	return running.Outcomes(p.PublishAll(ctx, []binder.Message{*m})).First()
}

// PublishAll implements [binder.Producer]. It keeps to one connection, so that no
// message overtakes another.
func (p *producer) PublishAll(ctx context.Context, messages []binder.Message) []error {
	if err := p.binder.consumers.Usable(ctx); err != nil {
		return running.FailAll(len(messages), err)
	}
	conn, err := p.binder.publisher.link.Get(ctx)
	if err != nil {
		return running.FailAll(len(messages), err)
	}
	send := func(i int) (paho.Token, error) { return p.send(ctx, conn, &messages[i]) }
	return running.Pipeline(len(messages), send, func(token paho.Token) error { return conn.await(ctx, token) })
}

func (p *producer) send(ctx context.Context, conn *connection, m *binder.Message) (paho.Token, error) {
	b := p.binder
	retain, err := b.settings.retains(m)
	if err = cmp.Or(ctx.Err(), m.Check(capabilities), err); err != nil {
		return nil, err
	}
	if b.settings.qos == 2 {
		select {
		case b.exactlyOnce <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	// The client writes the body later, when the caller may have it back.
	token := conn.client.Publish(p.topic, b.settings.qos, retain, bytes.Clone(m.Body))
	if b.settings.qos == 2 {
		go func() {
			_ = conn.await(context.Background(), token) // The caller awaits it too.
			<-b.exactlyOnce
		}()
	}
	return token, nil
}

// retains obeys the header that is Dapr's publish metadata.
func (s *settings) retains(m *binder.Message) (bool, error) {
	for _, h := range m.Headers {
		if strings.EqualFold(h.Name, "retain") && h.Value != "" {
			retain, err := strconv.ParseBool(h.Value)
			if err != nil {
				return false, fmt.Errorf("retain is %.100q, which is not true or false", h.Value)
			}
			return retain, nil
		}
	}
	return s.retain, nil
}
