package embedded

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"example.com/tribus/binder"
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/message"
)

type producer struct {
	binder      *Binder
	destination destination
	prepared    atomic.Pointer[broker.Topic] // the last to be given the destination's groups
	appends     sync.Pool                    // of *pendingAppend
}

// A pendingAppend is what one Publish waits on.
type pendingAppend struct {
	batch  *broker.Batch
	header []byte
	done   chan struct{}
	finish func()
}

func (p *producer) newAppend() *pendingAppend {
	if a, ok := p.appends.Get().(*pendingAppend); ok {
		a.batch.Reset()
		return a
	}
	done := make(chan struct{}, 1)
	return &pendingAppend{batch: p.binder.broker.NewBatch(), done: done, finish: func() { done <- struct{}{} }}
}

// Publish returns once the message is synced.
func (p *producer) Publish(ctx context.Context, m *binder.Message) error {
	err := p.publish(ctx, m)
	if errors.Is(err, broker.ErrTopicNotFound) {
		// It was deleted on the way, and the name now leads elsewhere.
		err = p.publish(ctx, m)
	}
	return err
}

func (p *producer) publish(ctx context.Context, m *binder.Message) error {
	if err := p.binder.usable(ctx); err != nil {
		return err
	}
	topic, err := p.destination.topic()
	if err != nil {
		return err
	}
	if topic != p.prepared.Load() {
		if err := p.binder.carryGroups(p.destination, topic); err != nil {
			return err
		}
		p.prepared.Store(topic)
	}
	queue := broker.AnyQueue
	if m.Key != "" {
		queue = topic.QueueFor([]byte(m.Key))
	}

	a := p.newAppend()
	a.header = appendHeaders(a.header[:0], m)
	a.batch.Append(topic, queue, &message.Message{Subject: p.destination.subject, Dialect: message.Pairs, Header: a.header, Body: m.Body})
	a.batch.Submit(a.finish)
	select {
	case <-a.done:
		defer p.appends.Put(a)
		return a.batch.Results()[0].Err
	case <-ctx.Done():
		return ctx.Err() // The broker still has the batch, so it cannot be reused.
	}
}

// PublishAll implements [binder.Producer].
func (p *producer) PublishAll(ctx context.Context, messages []binder.Message) (outcomes []error) {
	for i := range messages {
		if err := p.Publish(ctx, &messages[i]); err != nil {
			if outcomes == nil {
				outcomes = make([]error, len(messages))
			}
			outcomes[i] = err
		}
	}
	return outcomes
}
