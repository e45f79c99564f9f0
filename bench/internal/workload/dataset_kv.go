package workload

import "context"

func overwritten(keys int) int { return (keys + overwriteEvery - 1) / overwriteEvery }

func fillBucket(ctx context.Context, t *Trial) error { return writeBucket(ctx, t, 0, t.Messages) }

func overwriteBucket(ctx context.Context, t *Trial) error {
	return writeBucket(ctx, t, t.Messages, t.Messages+overwritten(t.Messages))
}

func writeBucket(ctx context.Context, t *Trial, from, to int) error {
	b, err := openBucket(ctx, t, t.Messages)
	if err != nil {
		return err
	}
	writer, err := b.dialWriter(ctx, t)
	if err != nil {
		return err
	}
	return t.Measure(func() error { return writer.publish(from, to) })
}

// readBucket measures read on a bucket that has been filled and overwritten.
func readBucket(ctx context.Context, t *Trial, read func(*bucket) error) error {
	b, err := openBucket(ctx, t, t.Messages)
	if err != nil {
		return err
	}
	b.overwrites = overwritten(t.Messages)
	return t.Measure(func() error { return read(b) })
}

func verifyBucket(ctx context.Context, t *Trial) error {
	return readBucket(ctx, t, func(b *bucket) error {
		if err := b.checkCounts(ctx); err != nil {
			return err
		}
		return b.checkKeysOf(ctx, t, sample(sampleSize, b.writes(), t.Seed))
	})
}

func watchBucket(ctx context.Context, t *Trial) error {
	return readBucket(ctx, t, func(b *bucket) error { return b.watchAll(ctx) })
}
