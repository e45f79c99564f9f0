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

	a := p.newAppend()
	for i := 0; i < len(messages) && a.batch.Bytes() < maxBatchBytes; i++ {
		a.add(topic, p.destination.subject, &messages[i])
	}
	a.batch.Submit(a.finish)
	select {
	case <-a.done:
		return a, nil
	case <-ctx.Done():
		return nil, ctx.Err() // The broker still has the batch, so it cannot be reused.
	}
}

func (a *pendingAppend) add(topic *broker.Topic, subject []byte, m *binder.Message) {
	var options *broker.AppendOptions
	if !m.NotBefore.IsZero() && m.NotBefore.After(time.Now()) {
		if m.NotBefore.After(latestRelease) {
			a.batch.Refuse(fmt.Errorf("a message cannot be delayed beyond the year %d", latestRelease.Year()-1))
			return
		}
		options = &broker.AppendOptions{HoldUntil: m.NotBefore.UnixNano()}
	}
	queue := broker.AnyQueue
	if m.Key != "" {
		queue = topic.QueueFor([]byte(m.Key))
	}
	a.header = a.header[:0]
	for name, value := range fields.Headers(m) {
		a.header = message.AppendPair(a.header, name, value)
	}
	a.batch.AppendWith(topic, queue, &message.Message{Subject: subject, Dialect: message.Pairs, Header: a.header, Body: m.Body}, options)
}
