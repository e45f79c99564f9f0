package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
)

// putKeys is small beside the number of puts, so that most of them replace a value.
const putKeys = 10_000

func natsgoKVPut(ctx context.Context, t *Trial) error {
	b, err := openBucket(ctx, t, min(putKeys, t.Messages))
	if err != nil {
		return err
	}
	keyOf := func(put int) int { return b.order[put%len(b.order)] }
	puts := make([]atomic.Int64, t.Messages) // by revision - 1, the put that was given it, plus 1
	err = t.Measure(func() error {
		return callConcurrently(ctx, t, t.Messages, func(put int) error {
			revision, err := b.kv.Put(ctx, string(appendKey(nil, keyOf(put))), b.bodies.write(make([]byte, 0, smallBytes), put))
			if err != nil {
				return fmt.Errorf("put %d: %w", put, err)
			}
			if revision-1 >= uint64(len(puts)) || puts[revision-1].Swap(int64(put+1)) != 0 {
				return fmt.Errorf("revision %d is out of range or given twice", revision)
			}
			return nil
		})
	})
	if err != nil {
		return err
	}

	winners := make([]int, len(b.order)) // by key, the put with the highest revision
	for i := range puts {
		put := int(puts[i].Load()) - 1
		winners[keyOf(put)] = put
	}
	err = callConcurrently(ctx, t, len(winners), func(key int) error {
		entry, err := b.get(ctx, key)
		if err != nil {
			return err
		}
		return b.bodies.check(entry.Value(), winners[key])
	})
	if err != nil {
		return err
	}
	return checkHoldings(ctx, b.js, bucketStream, holdings{Messages: len(winners), Subjects: len(winners), LastSequence: t.Messages})
}

// withBucket runs work on an empty bucket and a raw writer for it, and checks that
// the bucket then has a key for each of the trial's messages.
func withBucket(ctx context.Context, t *Trial, work func(b *bucket, fill func() error) error) error {
	b, err := openBucket(ctx, t, t.Messages)
	if err != nil {
		return err
	}
	writer, err := b.dialWriter(ctx, t)
	if err != nil {
		return err
	}
	if err := work(b, func() error { return writer.publish(0, t.Messages) }); err != nil {
		return err
	}
	return b.checkCounts(ctx)
}

func natsgoKVGet(ctx context.Context, t *Trial) error {
	return withBucket(ctx, t, func(b *bucket, fill func() error) error {
		if err := fill(); err != nil {
			return fmt.Errorf("fill bucket: %w", err)
		}
		writes := rand.New(rand.NewPCG(t.Seed, 1)).Perm(t.Messages)
		return t.Measure(func() error { return b.checkKeysOf(ctx, t, writes) })
	})
}

func natsgoKVWatch(ctx context.Context, t *Trial) error {
	return withBucket(ctx, t, func(b *bucket, fill func() error) error {
		if err := fill(); err != nil {
			return fmt.Errorf("fill bucket: %w", err)
		}
		return t.Measure(func() error { return b.watchAll(ctx) })
	})
}

func natsgoKVWatchLive(ctx context.Context, t *Trial) error {
	return withBucket(ctx, t, func(b *bucket, fill func() error) error {
		watcher, err := b.kv.WatchAll(ctx, jetstream.UpdatesOnly())
		if err != nil {
			return fmt.Errorf("watch: %w", err)
		}
		return t.Measure(func() error {
			t.start(func() error { return b.checkWatch(watcher) })
			t.failOn(fill())
			t.background.Wait()
			return context.Cause(ctx)
		})
	})
}
