package embedded

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/fields"
	"example.com/tribus/binder/internal/running"
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/message"
)

// maxBatchBytes is where a long list of messages goes on in another batch.
const maxBatchBytes = 8 << 20

// latestRelease is about the last time that the broker's clock can express.
var latestRelease = time.Date(2262, 1, 1, 0, 0, 0, 0, time.UTC)

type producer struct {
	binder      *Binder
	destination destination
	prepared    atomic.Pointer[broker.Topic] // the last to be given the destination's groups
	appends     sync.Pool                    // of *pendingAppend
}

func (b *Binder) newProducer(destination string) (*producer, error) {
	p := &producer{binder: b, destination: newDestination(b.broker, destination)}
	_, err := p.destination.topic()
	return p, err
}

// A pendingAppend is what one publisher waits on.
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
	return running.Outcomes(p.PublishAll(ctx, []binder.Message{*m})).First()
}

// PublishAll implements [binder.Producer]. The messages share a sync.
func (p *producer) PublishAll(ctx context.Context, messages []binder.Message) []error {
	var outcomes running.Outcomes
	for next, retried := 0, false; next < len(messages); {
		a, err := p.store(ctx, messages[next:])
		if err != nil {
			for ; next < len(messages); next++ {
				outcomes.Set(next, len(messages), err)
			}
			break
		}
		for _, result := range a.batch.Results() {
			if !retried && errors.Is(result.Err, broker.ErrTopicNotFound) {
				retried = true // It was deleted on the way, and the name now leads elsewhere.
				break
			}
			outcomes.Set(next, len(messages), result.Err)
			next++
		}
		p.appends.Put(a)
	}
	return outcomes
}

// store commits as many of the messages as fit in a batch.
func (p *producer) store(ctx context.Context, messages []binder.Message) (*pendingAppend, error) {
	topic, err := p.topic(ctx)
	if err != nil {
		return nil, err
	}
	a := p.newAppend()
	for i := 0; i < len(messages) && a.batch.Bytes() < maxBatchBytes; i++ {
		switch due, err := releaseTime(&messages[i]); {
		case err != nil:
			a.batch.Refuse(err)
		case due != 0:
			a.add(topic, p.destination.subject, &messages[i], nil, &broker.AppendOptions{HoldUntil: due})
		default:
			a.add(topic, p.destination.subject, &messages[i], nil, nil)
		}
	}
	return a, a.submit(ctx)
}

// topic returns where messages go now, with the destination's groups in it.
func (p *producer) topic(ctx context.Context) (*broker.Topic, error) {
	if err := p.binder.consumers.Usable(ctx); err != nil {
		return nil, err
	}
	topic, err := p.destination.topic()
	if err != nil {
		return nil, err
	}
	if topic != p.prepared.Load() {
		if err := p.destination.carryGroups(topic); err != nil {
			return nil, err
		}
		p.prepared.Store(topic)
	}
	return topic, nil
}

// releaseTime is in Unix nanoseconds, and is zero for a message that need not wait.
func releaseTime(m *binder.Message) (int64, error) {
	switch {
	case m.NotBefore.IsZero() || !m.NotBefore.After(time.Now()):
		return 0, nil
	case m.NotBefore.After(latestRelease):
		return 0, fmt.Errorf("a message cannot be delayed beyond the year %d", latestRelease.Year()-1)
	}
	return m.NotBefore.UnixNano(), nil
}

// add puts firstHeaders, which are encoded already, before the message's own.
func (a *pendingAppend) add(topic *broker.Topic, subject []byte, m *binder.Message, firstHeaders []byte, options *broker.AppendOptions) {
	queue := broker.AnyQueue
	if m.Key != "" {
		queue = topic.QueueFor([]byte(m.Key))
	}
	a.header = append(a.header[:0], firstHeaders...)
	for name, value := range fields.Headers(m) {
		a.header = message.AppendPair(a.header, name, value)
	}
	a.batch.AppendWith(topic, queue, &message.Message{Subject: subject, Dialect: message.Pairs, Header: a.header, Body: m.Body}, options)
}

// submit waits for the batch. After an error the broker still has it, so it cannot be reused.
func (a *pendingAppend) submit(ctx context.Context) error {
	a.batch.Submit(a.finish)
	select {
	case <-a.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
