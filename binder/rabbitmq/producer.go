package rabbitmq

import (
	"cmp"
	"context"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/redial"
	"example.com/tribus/binder/internal/running"
)

type producer struct {
	binder   *Binder
	exchange *exchange
	lane     *redial.Slot[*lane]
}

// prepare returns a lane on which the exchange is declared.
func (p *producer) prepare(ctx context.Context) (*lane, error) {
	if err := p.binder.consumers.Usable(ctx); err != nil {
		return nil, err
	}
	l, err := p.lane.Get(ctx)
	if err != nil {
		return nil, err
	}
	return l, l.ensure(target{exchange: p.exchange.name}, func() error { return p.binder.settings.declareExchange(l.conn, p.exchange) })
}

// Publish returns once the broker has confirmed the message. One that no queue is
// bound to take is dropped, unless it is [binder.Message.Moved], when it fails.
func (p *producer) Publish(ctx context.Context, m *binder.Message) error {
	return running.Outcomes(p.PublishAll(ctx, []binder.Message{*m})).First()
}

// PublishAll implements [binder.Producer].
func (p *producer) PublishAll(ctx context.Context, messages []binder.Message) []error {
	first := p.publish(ctx, messages)
	// With deletedWhenUnused, an exchange goes with its last queue, and the broker
	// says so only by closing the channel. The next lane declares it again.
	var again []binder.Message
	for i, err := range first {
		if isNotFound(err) {
			again = append(again, messages[i])
		}
	}
	if again == nil {
		return first
	}
	var outcomes running.Outcomes
	second := p.publish(ctx, again)
	for i, err := range first {
		if isNotFound(err) {
			if err = second.First(); second != nil {
				second = second[1:]
			}
		}
		outcomes.Set(i, len(messages), err)
	}
	return outcomes
}

func isNotFound(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == amqp.NotFound
}

// publish keeps to one lane, so that no message overtakes another.
func (p *producer) publish(ctx context.Context, messages []binder.Message) running.Outcomes {
	l, err := p.prepare(ctx)
	if err != nil {
		return running.FailAll(len(messages), err)
	}
	send := func(i int) (*flight, error) {
		m := &messages[i]
		key, publishing, err := p.binder.settings.encode(m)
		if err = cmp.Or(ctx.Err(), m.Check(capabilities), err); err != nil {
			return nil, err
		}
		return l.send(p.exchange.name, key, &publishing, m.Moved)
	}
	return running.Pipeline(len(messages), send, func(f *flight) error { return l.await(ctx, f) })
}
