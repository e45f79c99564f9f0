package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/binder"
)

// maxDestinations bounds those that a relay's wildcards may lead to.
const maxDestinations = 100_000

// drainTimeout is how long the copies that are under way may take when a relay stops.
const drainTimeout = 5 * time.Second

// redisLease is waited out before reading, so that what a killed run had read comes first.
const redisLease = 2 * time.Second

// A relay consumes from one binder and publishes to another.
type relay struct {
	*Bridge
	to binder.Binder
	// mark is on each copy of this run, so that one that comes round again is known.
	mark binder.Header
	// stopping ends when the relay does, with the reason as its cause.
	stopping context.Context
	stop     context.CancelCauseFunc
	// busy counts the running handlers, and active is when one last returned.
	busy   atomic.Int64
	active atomic.Pointer[time.Time]

	mu        sync.Mutex
	producers map[string]binder.Producer
}

func (b *Bridge) relay(ctx context.Context) error {
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	// It is another client to an MQTT broker, so it needs another name.
	to, err := binder.Open(connecting, b.opts.To.Type, ownMetadata(b.opts.To, b.opts.Name+"-out"), b.opts.Logger)
	if err != nil {
		return blame("the destination", err)
	}
	defer closeBinder(to)
	from, err := binder.Open(connecting, b.opts.From.Type, sourceMetadata(b.opts.From, b.opts.Name), b.opts.Logger)
	if err != nil {
		return blame("the source", err)
	}
	defer closeBinder(from)
	if from.Capabilities().Has(binder.Headers) && !to.Capabilities().Has(binder.Headers) && !b.opts.DropHeaders {
		return errors.New("the destination takes no headers or keys; pass --drop-headers to copy bodies alone")
	}

	if b.opts.From.Type == typeRedis {
		if err := sleep(ctx, redisLease); err != nil {
			return err
		}
	}

	r := &relay{Bridge: b, to: to, mark: binder.Header{Name: markHeader, Value: rand.Text()}, producers: make(map[string]binder.Producer)}
	r.stopping, r.stop = context.WithCancelCause(ctx)
	defer r.stop(nil)
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(b.opts.Topics))) {
		// Without order by key, only one message at a time keeps any order.
		config := binder.ConsumerConfig{Destination: topic, Group: b.opts.Name}
		if from.Capabilities().Has(binder.Order) {
			config.Ordered, config.Concurrency = true, b.opts.Concurrency
		}
		if _, err := from.BindConsumer(ctx, config, r.handle); err != nil {
			return blame("the source's "+topic, err)
		}
		b.progress.update(part{topic: topic}, func(*TopicReport) {})
	}
	return r.await()
}

func closeBinder(b binder.Binder) {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	// What is cut short stays at the source, for the next run.
	_ = b.Close(ctx)
}

// ownMetadata keeps a bridge that is given an app's component from passing for that app.
func ownMetadata(e Endpoint, name string, more ...string) map[string]string {
	own := maps.Clone(e.Metadata)
	maps.DeleteFunc(own, func(key, _ string) bool {
		return slices.ContainsFunc(append([]string{"consumerID", "consumerGroup", "groupName", "durableName", "queueGroupName"}, more...),
			func(other string) bool { return strings.EqualFold(key, other) })
	})
	own["consumerID"] = name
	return own
}

// sourceMetadata also makes its group start at the first message, and outlast it.
func sourceMetadata(e Endpoint, name string) map[string]string {
	own := ownMetadata(e, name, "fromWhere", "consumeFromWhere", "deliverPolicy", "startSequence", "startTime", "initialOffset",
		"maxDeliver", "maxReconsumeTimes", "maxAckPending", "cleanSession", "deletedWhenUnused", "processingTimeout")
	switch e.Type {
	case typeJetStream:
		// After a crash, the message that was under way then comes before any other.
		own["maxAckPending"] = "1"
	case typeRedis:
		own["processingTimeout"] = redisLease.String()
	}
	return own
}

// await returns nil once the source has been idle for long enough.
func (r *relay) await() error {
	r.active.CompareAndSwap(nil, new(time.Now()))
	for sleep(r.stopping, max(r.opts.Idle/20, time.Millisecond)) == nil {
		if !r.opts.Follow && r.busy.Load() == 0 && time.Since(*r.active.Load()) >= r.opts.Idle {
			return nil
		}
	}
	return context.Cause(r.stopping)
}

// handle retries in place, since a message that went back could be overtaken.
func (r *relay) handle(ctx context.Context, d *binder.Delivery) error {
	r.busy.Add(1)
	defer r.busy.Add(-1)
	defer func() { r.active.Store(new(time.Now())) }()

	m := binder.Message{Body: d.Body, Moved: true}
	if !r.opts.DropHeaders {
		m.Key, m.ContentType, m.Expires = d.Key, d.ContentType, d.Expires
		m.Headers = append(slices.DeleteFunc(slices.Clone(d.Headers), func(h binder.Header) bool { return h.Name == markHeader }), r.mark)
	}
	err := r.insist(ctx, func() error {
		if slices.Contains(d.Headers, r.mark) {
			return lastingf("it is this bridge's own copy, so %w", errSameBroker)
		}
		producer, err := r.producer(ctx, d.Destination)
		if err == nil {
			err = producer.Publish(ctx, &m)
		}
		if errors.Is(err, errors.ErrUnsupported) {
			return lasting{err}
		}
		return err
	})
	if err != nil {
		r.stop(fmt.Errorf("cannot copy message %s of %s: %w", d.ID, d.Destination, err))
		// Returning before the consumer has closed would let the next message pass it.
		<-ctx.Done()
		return binder.ErrHandedBack
	}
	r.progress.update(part{topic: d.Destination}, func(t *TopicReport) { t.Copied++ })
	return nil
}

func (r *relay) producer(ctx context.Context, destination string) (p binder.Producer, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if p = r.producers[destination]; p != nil {
		return p, nil
	}
	if len(r.producers) == maxDestinations {
		return nil, lastingf("the topics' wildcards match more than %d names", maxDestinations)
	}
	if p, err = r.to.BindProducer(ctx, binder.ProducerConfig{Destination: destination}); err == nil {
		r.producers[destination] = p
	}
	return p, err
}
