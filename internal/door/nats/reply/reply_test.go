package reply_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

func TestSlowRequestsRunInOrderAfterEarlierCommands(t *testing.T) {
	b, r := brokertest.New(t), router.New()
	g, p := reply.New(b, r), r.NewPublisher()
	topic, err := b.EnsureTopic("t", 1)
	if err != nil {
		t.Fatal(err)
	}
	var ran, want []broker.Seq
	for seq := broker.Seq(1); seq <= 200; seq++ {
		g.Of(p).Batch.Append(topic, 0, &message.Message{Subject: []byte("t")})
		if seq%2 == 0 {
			p.Flush()
		}
		g.Of(p).Later(0, func(*router.Publisher) { ran = append(ran, min(seq, topic.State().Last)) })
		p.Flush()
		want = append(want, seq)
	}
	if err := g.Drain(t.Context()); err != nil || !slices.Equal(ran, want) {
		t.Errorf("ran %v: %v", ran, err)
	}
	if !g.Of(p).Settled() {
		t.Error("not settled after Drain")
	}
	g.Of(p).Later(0, func(*router.Publisher) { t.Error("a request ran after Drain") })
	p.Flush()
}

func TestConnectionWaitsForItsOwnRequestsOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := router.New()
		g := reply.New(brokertest.New(t), r)
		var flushed atomic.Int32
		gate := make(chan struct{})
		go func() {
			p := r.NewPublisher()
			for range 100 {
				g.Of(p).Later(1<<20, func(*router.Publisher) { <-gate })
				p.Flush()
				flushed.Add(1)
			}
		}()
		synctest.Wait()
		if n := flushed.Load(); n != 4 {
			t.Errorf("%d MiB of requests were taken, want 4", n)
		}

		other := r.NewPublisher()
		g.Of(other).Later(0, func(*router.Publisher) { close(gate) })
		other.Flush()
		synctest.Wait()
		if err := g.Drain(context.Background()); err != nil || flushed.Load() != 100 {
			t.Errorf("%d requests were taken: %v", flushed.Load(), err)
		}
	})
}

func TestPostsReachHandlersInOrder(t *testing.T) {
	r := router.New()
	g := reply.New(brokertest.New(t), r)
	var got, want []string
	if _, err := r.Handle("s", func(_ *router.Publisher, m *router.Message) bool {
		got = append(got, string(m.Header)+string(m.Body))
		return true
	}); err != nil {
		t.Fatal(err)
	}
	m := &router.Message{Subject: []byte("s"), Header: []byte("h")}
	for i := range 1000 {
		m.Body = fmt.Append(m.Body[:0], i)
		g.Post(m)
		want = append(want, fmt.Sprint("h", i))
	}
	if err := g.Drain(t.Context()); err != nil || !slices.Equal(got, want) || g.Post(m) {
		t.Errorf("got %v: %v", got, err)
	}
}

// scale notes what its batch weighed when the broker took it.
type scale struct {
	batch *broker.Batch
	bytes int
}

func (s *scale) AppendAnswer(_, _ []byte, _ *broker.Result) ([]byte, bool) {
	s.bytes = s.batch.Bytes()
	return nil, false
}

// Otherwise nothing would bound them while the disk is slow.
func TestWaitingAnswersCountTowardsTheBrokersLimit(t *testing.T) {
	b, r := brokertest.New(t), router.New()
	g, p := reply.New(b, r), r.NewPublisher()
	topic, err := b.EnsureTopic("t", 1)
	if err != nil {
		t.Fatal(err)
	}
	s, note := &scale{batch: g.Of(p).Batch}, make([]byte, 1<<20)
	s.batch.Append(topic, 0, &message.Message{Subject: []byte("t")})
	g.Of(p).Answer([]byte("inbox"), s, note)
	p.Flush()
	if err := g.Drain(t.Context()); err != nil || s.bytes < len(note) {
		t.Errorf("the batch weighed %d bytes: %v", s.bytes, err)
	}
}
