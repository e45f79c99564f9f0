package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/bench/internal/rawnats"
)

const (
	bucketName   = "b"
	bucketStream = "KV_" + bucketName
	bucketPrefix = "$KV." + bucketName + "."
)

func appendKey(dst []byte, number int) []byte {
	return strconv.AppendInt(append(dst, "customer-"...), int64(number), 10)
}

// bucket is a Key-Value bucket with a history of 1, and the seeded writes that
// fill it. Write i has body i and revision i+1. Every key is written once, in
// random order, and then the keys of every overwriteEvery'th write once more.
type bucket struct {
	js     jetstream.JetStream
	kv     jetstream.KeyValue
	bodies *bodies

	order      []int // the number of each key, by its first write
	overwrites int
}

const overwriteEvery = 50

// openBucket makes the bucket unless the server has it.
func openBucket(ctx context.Context, t *Trial, keys int) (*bucket, error) {
	js, err := connectJetStream(ctx, t)
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, bucketName)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		kv, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: bucketName, Storage: jetstream.FileStorage})
	}
	if err != nil {
		return nil, fmt.Errorf("open bucket: %w", err)
	}
	order := rand.New(rand.NewPCG(t.Seed, 0)).Perm(keys)
	return &bucket{js: js, kv: kv, bodies: newBodies(smallBytes, t.Seed), order: order}, nil
}

func (b *bucket) writes() int { return len(b.order) + b.overwrites }

func (b *bucket) keyNumber(write int) int {
	if write >= len(b.order) {
		write = (write - len(b.order)) * overwriteEvery
	}
	return b.order[write]
}

// latest returns the last write to the key of the given one.
func (b *bucket) latest(write int) int {
	if write%overwriteEvery == 0 && write/overwriteEvery < b.overwrites {
		return len(b.order) + write/overwriteEvery
	}
	return write
}

func (b *bucket) dialWriter(ctx context.Context, t *Trial) (*composer, error) {
	return dialComposer(ctx, t, bucketStream, func(d *draft, write int) {
		d.subject = appendKey(append(d.subject[:0], bucketPrefix...), b.keyNumber(write))
		d.body = b.bodies.write(d.body, write)
	})
}

func (b *bucket) checkCounts(ctx context.Context) error {
	return checkHoldings(ctx, b.js, bucketStream, holdings{Messages: len(b.order), Subjects: len(b.order), LastSequence: b.writes()})
}

// checkEntry fails unless entry is the given write.
func (b *bucket) checkEntry(entry jetstream.KeyValueEntry, write int) error {
	var buf [32]byte
	if key := appendKey(buf[:0], b.keyNumber(write)); entry.Key() != string(key) || entry.Revision() != uint64(write+1) {
		return fmt.Errorf("got %s at revision %d, want %s at %d", entry.Key(), entry.Revision(), string(key), write+1)
	}
	return b.bodies.check(entry.Value(), write)
}

func (b *bucket) get(ctx context.Context, keyNumber int) (jetstream.KeyValueEntry, error) {
	key := string(appendKey(nil, keyNumber))
	entry, err := b.kv.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("get %s: %w", key, err)
	}
	return entry, nil
}

// checkKeysOf gets the keys of the given writes, which must have their latest values.
func (b *bucket) checkKeysOf(ctx context.Context, t *Trial, writes []int) error {
	return callConcurrently(ctx, t, len(writes), func(i int) error {
		entry, err := b.get(ctx, b.keyNumber(writes[i]))
		if err != nil {
			return err
		}
		return b.checkEntry(entry, b.latest(writes[i]))
	})
}

// checkWatch fails unless the watcher gives the latest value of every key, in order.
func (b *bucket) checkWatch(watcher jetstream.KeyWatcher) error {
	const resetEvery = 256 // a timer for every entry would slow the client
	stalled := time.NewTimer(rawnats.Patience)
	defer stalled.Stop()
	for write := range b.writes() {
		if write%resetEvery == 0 {
			stalled.Reset(rawnats.Patience)
		}
		if b.latest(write) != write {
			continue
		}
		select {
		case entry := <-watcher.Updates(): // closed when the trial ends
			if entry == nil {
				return fmt.Errorf("watch ended before revision %d", write+1)
			}
			if err := b.checkEntry(entry, write); err != nil {
				return err
			}
		case <-stalled.C:
			return fmt.Errorf("watch stopped before revision %d", write+1)
		}
	}
	return nil
}

// watchAll reads the whole bucket through a new watcher.
func (b *bucket) watchAll(ctx context.Context) error {
	watcher, err := b.kv.WatchAll(ctx)
	if err != nil {
		return fmt.Errorf("watch: %w", err)
	}
	if err := b.checkWatch(watcher); err != nil {
		return err
	}
	return watcher.Stop()
}
