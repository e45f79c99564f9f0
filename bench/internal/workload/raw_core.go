package workload

import (
	"context"
	"fmt"
	"math/rand/v2"

	"example.com/tribus/bench/internal/rawnats"
)

const subject = "orders"

// rawCore is one publisher whose every message goes to every subscriber.
type rawCore struct {
	bodyBytes, subscribers, subjects int
}

func (c rawCore) drive(ctx context.Context, t *Trial) error {
	bodies := newBodies(c.bodyBytes, t.Seed)
	subjects := shuffledSubjects(c.subjects, t.Seed)
	subscribers := make([]*progress, c.subscribers)
	for i := range subscribers {
		conn, err := rawnats.Dial(ctx, t.NATS, subjects...)
		if err != nil {
			return err
		}
		subscribers[i] = newProgress()
		t.start(func() error { return checkDeliveries(conn, bodies, subjects, subscribers[i]) })
	}
	publisher, err := rawnats.Dial(ctx, t.NATS)
	if err != nil {
		return err
	}
	t.start(publisher.KeepAlive)
	frames := newFrames(bodies, "", subjects...)
	send := func(from, to int) error { return frames.send(publisher, from, to) }
	return t.Measure(func() error { return publishPaced(ctx, t.Messages, c.bodyBytes, send, subscribers...) })
}

func shuffledSubjects(count int, seed uint64) []string {
	if count == 1 {
		return []string{subject}
	}
	subjects := make([]string, count)
	for i, n := range rand.New(rand.NewPCG(seed, 0)).Perm(count) {
		subjects[i] = fmt.Sprintf("%s.%05d", subject, n)
	}
	return subjects
}

// checkDeliveries reads until the connection ends or a message is not the next one.
func checkDeliveries(conn *rawnats.Conn, bodies *bodies, subjects []string, progress *progress) error {
	checked := 0
	check := func(m *rawnats.Msg) error {
		if want := subjects[checked%len(subjects)]; string(m.Subject) != want {
			return fmt.Errorf("message %d came on %q, want %q", checked, m.Subject, want)
		}
		checked++
		return bodies.check(m.Body, checked-1)
	}
	for {
		if err := conn.Read(check); err != nil {
			return fmt.Errorf("subscriber, after %d messages: %w", checked, err)
		}
		progress.report(checked)
	}
}

func rawRequest(ctx context.Context, t *Trial) error {
	responder, err := rawnats.Dial(ctx, t.NATS, subject)
	if err != nil {
		return err
	}
	t.start(func() error { return echo(responder) })
	bodies := newBodies(smallBytes, t.Seed)
	requester, err := dialRequester(ctx, t.NATS, bodies)
	if err != nil {
		return err
	}
	return t.measureEach(func(i int) error {
		return requester.exchange(i, func(reply []byte) error { return bodies.check(reply, i) })
	})
}

func echo(conn *rawnats.Conn) error {
	var frame []byte
	respond := func(m *rawnats.Msg) error {
		frame = rawnats.AppendPub(frame[:0], m.Reply, nil, m.Body)
		return conn.Write(frame)
	}
	for {
		if err := conn.Read(respond); err != nil {
			return fmt.Errorf("responder: %w", err)
		}
	}
}
