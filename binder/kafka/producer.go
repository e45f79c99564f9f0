package kafka

import (
	"context"
	"errors"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

// maxUnsentBytes is how much may wait for the brokers before publishers wait too.
const maxUnsentBytes = 64 << 20

type producer struct {
	binder *Binder
	topic  string
}

// Publish returns once the replicas that producerRequiredAcks names have the message.
func (p *producer) Publish(ctx context.Context, m *binder.Message) error {
	return running.Outcomes(p.PublishAll(ctx, []binder.Message{*m})).First()
}

// PublishAll implements [binder.Producer].
func (p *producer) PublishAll(ctx context.Context, messages []binder.Message) []error {
	if err := p.binder.consumers.Usable(ctx); err != nil || len(messages) == 0 {
		return running.FailAll(len(messages), err)
	}
	a := &answers{errs: make([]error, len(messages)), all: make(chan struct{})}
	a.missing.Store(int64(len(messages)))
	for i := range messages {
		record, err := p.binder.settings.newRecord(p.topic, &messages[i])
		var size int64
		if err == nil {
			size = int64(min(sizeOf(record), maxUnsentBytes))
			err = p.binder.unsent.Acquire(ctx, size)
		}
		if err != nil {
			a.set(i, err)
			continue
		}
		// The client fails a whole partition's queue for one record whose context has
		// ended, and other callers' records are in that queue.
		p.binder.client.Produce(context.Background(), record, func(_ *kgo.Record, err error) {
			p.binder.unsent.Release(size)
			a.set(i, err)
		})
	}
	select {
	case <-a.all:
	case <-ctx.Done():
		return running.FailAll(len(messages), ctx.Err())
	}
	if !slices.ContainsFunc(a.errs, func(err error) bool { return err != nil }) {
		return nil
	}
	return a.errs
}

type answers struct {
	errs    []error
	missing atomic.Int64
	all     chan struct{}
}

func (a *answers) set(i int, err error) {
	if errors.Is(err, kgo.ErrClientClosed) {
		err = binder.ErrClosed
	}
	if a.errs[i] = err; a.missing.Add(-1) == 0 {
		close(a.all)
	}
}

// A partitioner places a key as Dapr's client does, and deals out records with none.
type partitioner struct{}

func (partitioner) ForTopic(string) kgo.TopicPartitioner {
	return &topicPartitioner{turn: rand.Uint(), byKey: kgo.SaramaCompatHasher(func(key []byte) uint32 {
		hash := fnv.New32a()
		hash.Write(key)
		return hash.Sum32()
	})}
}

// A topicPartitioner is used by one goroutine at a time.
type topicPartitioner struct {
	byKey kgo.PartitionerHasher
	turn  uint
}

func (*topicPartitioner) RequiresConsistency(r *kgo.Record) bool {
	return r.Key != nil || r.Partition != anyPartition
}

func (p *topicPartitioner) Partition(r *kgo.Record, count int) int {
	switch {
	case r.Partition != anyPartition:
		return int(r.Partition)
	case r.Key != nil:
		return p.byKey(r.Key, count)
	}
	p.turn++
	return int(p.turn % uint(count))
}
