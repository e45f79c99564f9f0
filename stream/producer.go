package stream

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"example.com/tribus/binder"
)

// ErrNotRunning is wrapped by the error of a Send before [Start], or after the app has drained.
var ErrNotRunning = errors.New("it is not part of a running app")

// A Producer sends values of one type. It is a [Part], and is safe for concurrent use
// while its app runs.
type Producer[T any] struct {
	name      string
	features  Feature
	checkBack func(context.Context, T) (bool, error)
	bound     atomic.Pointer[output[T]]
}

// NewProducer returns the producer that the configuration has under name.
func NewProducer[T any](name string, features ...Feature) *Producer[T] {
	p := &Producer[T]{name: name}
	for _, f := range features {
		p.features |= f
	}
	return p
}

// WithCheckBack allows [Transaction], and returns p. Call it before [Start].
//
// The broker calls committed about a message whose transaction failed or whose producer
// died, so it must answer from the database, for any process of the producer's group.
// True releases the message and false discards it. After an error it is asked again.
func (p *Producer[T]) WithCheckBack(committed func(ctx context.Context, value T) (bool, error)) *Producer[T] {
	p.checkBack = committed
	p.features |= transactional
	return p
}

// Send returns once the broker has the message. After an error it may or may not have
// it. The message continues the trace that ctx is in.
func (p *Producer[T]) Send(ctx context.Context, value T, headers ...Header) error {
	var m outgoing
	for _, h := range headers {
		if p.features&h.needs != h.needs {
			return p.fail(errors.New(howToDeclare[h.needs]))
		}
		if h.apply != nil {
			h.apply(&m)
		}
	}
	return p.send(ctx, value, &m)
}

func (p *Producer[T]) send(ctx context.Context, value T, m *outgoing) (err error) {
	o := p.bound.Load()
	if o == nil {
		return p.fail(ErrNotRunning)
	}
	if m.Body, err = o.converter.encode(value); err != nil {
		return p.fail(err)
	}
	if o.hasHeaders {
		m.ContentType = o.converter.contentType
		if m.ContentType != jsonType { // which Spring assumes
			setHeader(&m.Message, springContentType, m.ContentType)
		}
		injectTrace(ctx, &m.Message)
	}
	if m.local == nil {
		return p.fail(o.plain.Publish(ctx, &m.Message))
	}

	var localErr error
	err = o.transactions.PublishIf(ctx, &m.Message, func(ctx context.Context) binder.Verdict {
		if localErr = m.local(ctx); localErr != nil {
			return binder.Unknown
		}
		return binder.Commit
	})
	if err != nil {
		return p.fail(err)
	}
	return localErr
}

func (p *Producer[T]) fail(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("producer %q: %w", p.name, err)
}

func (p *Producer[T]) addTo(a *App) { a.producers = append(a.producers, &output[T]{of: p}) }

// An output is a producer's binding in one app.
type output[T any] struct {
	of           *Producer[T]
	config       ProducerConfig
	converter    converter[T]
	hasHeaders   bool
	plain        binder.Producer
	transactions binder.TransactionProducer
}

func (o *output[T]) String() string { return fmt.Sprintf("producer %q", o.of.name) }

func (o *output[T]) plan(a *App) (needs binder.Capabilities, err error) {
	switch o.config, err = lookUp(a.config.Producers, "producers", o.of.name); {
	case err != nil:
		return 0, err
	case o.of.checkBack != nil && o.config.Group == "":
		return 0, errors.New("group is missing, which names the producers that answer for each other's transactions")
	case o.of.checkBack == nil && o.config.Group != "":
		return 0, errors.New("group is for transactions, and the producer has no check-back")
	}
	o.converter, err = newConverter[T](a.codecs, o.config.ContentType)
	return binder.Capabilities(o.of.features), err
}

func (o *output[T]) bind(ctx context.Context, a *App) (err error) {
	o.hasHeaders = a.binder.Capabilities().Has(binder.Headers)
	o.plain, err = a.binder.BindProducer(ctx, binder.ProducerConfig{Destination: o.config.Destination, Needs: binder.Capabilities(o.of.features)})
	if err != nil {
		return err
	}
	if o.of.checkBack != nil {
		if err := o.bindTransactions(ctx, a); err != nil {
			return err
		}
	}
	if !o.of.bound.CompareAndSwap(nil, o) {
		return errors.New("it is part of another app that is still running")
	}
	a.unbind = append(a.unbind, func() { o.of.bound.Store(nil) })
	return nil
}

func (o *output[T]) bindTransactions(ctx context.Context, a *App) (err error) {
	transactor, ok := a.binder.(binder.Transactor)
	if !ok {
		return binder.Capabilities(0).Require(binder.Transactions)
	}
	config := binder.TransactionConfig{Destination: o.config.Destination, Group: o.config.Group}
	o.transactions, err = transactor.BindTransactions(ctx, config, func(ctx context.Context, d *binder.Delivery) binder.Verdict {
		verdict := binder.Rollback
		if err := receive(ctx, d, o.converter.handler(func(ctx context.Context, value T) error {
			committed, err := o.of.checkBack(ctx, value)
			if committed {
				verdict = binder.Commit
			}
			return err
		})); err != nil {
			a.logger.Warn("a check-back failed; the broker will ask again", "producer", o.of.name, "id", d.ID, "error", err)
			return binder.Unknown
		}
		return verdict
	})
	if err == nil {
		a.checking = append(a.checking, o.transactions)
	}
	return err
}
