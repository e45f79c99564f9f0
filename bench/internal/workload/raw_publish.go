package workload

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
)

func rawPublishPipelined(bodyBytes int) func(context.Context, *Trial) error {
	return func(ctx context.Context, t *Trial) error {
		return withRequester(ctx, t, newBodies(bodyBytes, t.Seed), func(_ jetstream.JetStream, publisher *requester) error {
			return t.Measure(func() error { return publisher.publishPipelined(t.Messages) })
		})
	}
}

func rawPublishAlone(ctx context.Context, t *Trial) error {
	return withRequester(ctx, t, newBodies(smallBytes, t.Seed), func(_ jetstream.JetStream, publisher *requester) error {
		return t.measureEach(func(i int) error {
			return publisher.exchange(i, func(ack []byte) error { return checkPubAck(ack, streamName, i+1) })
		})
	})
}

func rawPublishConcurrent(connections int) func(context.Context, *Trial) error {
	return func(ctx context.Context, t *Trial) error {
		return withStream(ctx, t, func(jetstream.JetStream) error {
			bodies := newBodies(smallBytes, t.Seed)
			publishers := make([]*requester, connections)
			for i := range publishers {
				var err error
				if publishers[i], err = dialRequester(ctx, t.NATS, bodies); err != nil {
					return err
				}
			}
			work := &sharedPublishes{given: make([]atomic.Bool, t.Messages)}
			return t.Measure(func() error {
				for _, publisher := range publishers {
					t.start(func() error { return work.publish(publisher) })
				}
				t.background.Wait()
				return context.Cause(ctx)
			})
		})
	}
}

// sharedPublishes is a number of publishes that connections draw from, so that
// all of them stay busy to the end.
type sharedPublishes struct {
	drawn atomic.Int64
	given []atomic.Bool // by sequence - 1
}

func (s *sharedPublishes) publish(publisher *requester) error {
	var previous uint64
	check := func(ack []byte) error {
		seq, err := parsePubAck(ack, streamName)
		if err != nil {
			return err
		}
		if seq <= previous || seq > uint64(len(s.given)) || s.given[seq-1].Swap(true) {
			return fmt.Errorf("sequence %d, given after %d, is out of order, out of range or given twice", seq, previous)
		}
		previous = seq
		return nil
	}
	for i := 0; s.drawn.Add(1) <= int64(len(s.given)); i++ {
		if err := publisher.exchange(i, check); err != nil {
			return err
		}
	}
	return nil
}
