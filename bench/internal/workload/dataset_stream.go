package workload

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/bench/internal/rawnats"
)

const (
	commonSubjects = 1000
	rareMessages   = 10
	rareSubject    = subject + ".rare"
)

// largeStream says what each message of the stream dataset is. Message i has body
// i and sequence i+1.
type largeStream struct {
	common   int
	subjects []string
	bodies   *bodies
}

func newLargeStream(t *Trial) *largeStream {
	return &largeStream{common: t.Messages, subjects: shuffledSubjects(commonSubjects, t.Seed), bodies: newBodies(smallBytes, t.Seed)}
}

func (s *largeStream) total() int { return s.common + rareMessages }

// subjectOf puts a rare message at the end of each equal stretch, so that a search
// that scans must cross the whole stream.
func (s *largeStream) subjectOf(i int) string {
	stretch := s.total() / rareMessages
	raresBefore := min(i/stretch, rareMessages)
	if raresBefore < rareMessages && i%stretch == stretch-1 {
		return rareSubject
	}
	return s.subjects[(i-raresBefore)%commonSubjects]
}

// on lists the messages that have the given subject.
func (s *largeStream) on(subject string) (messages []int) {
	for i := range s.total() {
		if s.subjectOf(i) == subject {
			messages = append(messages, i)
		}
	}
	return messages
}

func onFirstSubject(common int) int { return (common + commonSubjects - 1) / commonSubjects }

// check fails unless these are the parts of message i.
func (s *largeStream) check(i int, seq uint64, subject string, body []byte) error {
	if want := s.subjectOf(i); seq != uint64(i+1) || subject != want {
		return fmt.Errorf("got sequence %d on %s, want %d on %s", seq, subject, i+1, want)
	}
	return s.bodies.check(body, i)
}

func fillLargeStream(ctx context.Context, t *Trial) error {
	if _, err := createStream(ctx, t, jetstream.StreamConfig{Subjects: []string{subject + ".*"}}); err != nil {
		return err
	}
	s := newLargeStream(t)
	publisher, err := dialComposer(ctx, t, streamName, func(d *draft, i int) {
		d.subject, d.body = append(d.subject[:0], s.subjectOf(i)...), s.bodies.write(d.body, i)
	})
	if err != nil {
		return err
	}
	return t.Measure(func() error { return publisher.publish(0, s.total()) })
}

func verifyLargeStream(ctx context.Context, t *Trial) error {
	js, err := connectJetStream(ctx, t)
	if err != nil {
		return err
	}
	stream, err := js.Stream(ctx, streamName)
	if err != nil {
		return fmt.Errorf("open stream: %w", err)
	}
	s := newLargeStream(t)
	picked := sample(sampled(t.Messages), s.total(), t.Seed)
	return t.Measure(func() error {
		want := holdings{Messages: s.total(), Subjects: min(s.common, commonSubjects) + 1, LastSequence: s.total()}
		if err := checkHoldings(ctx, js, streamName, want); err != nil {
			return err
		}
		return callConcurrently(ctx, t, len(picked), func(i int) error {
			m, err := stream.GetMsg(ctx, uint64(picked[i]+1))
			if err != nil {
				return fmt.Errorf("get sequence %d: %w", picked[i]+1, err)
			}
			return s.check(picked[i], m.Sequence, m.Subject, m.Data)
		})
	})
}

func fetchRareSubject(ctx context.Context, t *Trial) error {
	return newLargeStream(t).fetchSubject(ctx, t, rareSubject)
}

func fetchCommonSubject(ctx context.Context, t *Trial) error {
	s := newLargeStream(t)
	return s.fetchSubject(ctx, t, s.subjects[0])
}

// fetchSubject measures the creation of a filtered consumer and the fetching of
// all it matches. The pending count must be exact at every message.
func (s *largeStream) fetchSubject(ctx context.Context, t *Trial, filter string) error {
	js, err := connectJetStream(ctx, t)
	if err != nil {
		return err
	}
	pending := s.on(filter)
	err = t.Measure(func() error {
		consumer, err := createConsumer(ctx, js, filter, len(pending))
		for err == nil && len(pending) > 0 {
			pending, err = s.fetchBatch(consumer, pending)
		}
		return err
	})
	if err != nil {
		return err
	}
	return js.DeleteConsumer(ctx, streamName, consumerName)
}

// fetchBatch checks and acks the first of the pending messages, and returns the rest.
func (s *largeStream) fetchBatch(consumer jetstream.Consumer, pending []int) ([]int, error) {
	size := min(pullBatch, len(pending))
	batch, err := consumer.Fetch(size, jetstream.FetchMaxWait(rawnats.Patience))
	if err != nil {
		return nil, fmt.Errorf("fetch: %w", err)
	}
	for ; size > 0; size, pending = size-1, pending[1:] {
		m, ok := <-batch.Messages()
		if !ok {
			return nil, errors.Join(fmt.Errorf("fetch ended before sequence %d", pending[0]+1), batch.Error())
		}
		meta, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		if want := len(pending) - 1; meta.NumPending != uint64(want) {
			return nil, fmt.Errorf("sequence %d came with %d pending, want %d", meta.Sequence.Stream, meta.NumPending, want)
		}
		if err := errors.Join(s.check(pending[0], meta.Sequence.Stream, m.Subject(), m.Data()), m.Ack()); err != nil {
			return nil, err
		}
	}
	return pending, nil
}
