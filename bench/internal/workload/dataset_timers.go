package workload

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"example.com/tribus/bench/internal/rawmq"
)

const (
	// The dataset's timers stay pending through its other steps, and then run out in random order.
	pendingFor, pendingSpread = 100 * time.Second, 100 * time.Second

	steadyTopic             = "SteadyTimers"
	steadyPerSecond         = 10_000
	steadyFor, steadySpread = 10 * time.Second, 4 * time.Second
	steadyTick              = 5 * time.Millisecond
)

// timerSender sends messages whose bodies end with their time.
type timerSender struct {
	*mqTopic
	bodies *bodies
	random *rand.Rand
	body   []byte
}

const dueBytes = 8

func timerBodies(t *Trial) *bodies { return newBodies(smallBytes-dueBytes, t.Seed) }

func newTimerSender(ctx context.Context, t *Trial, topicName string) (*timerSender, error) {
	topic, err := createTopic(ctx, t, topicName)
	return &timerSender{mqTopic: topic, bodies: timerBodies(t), random: rand.New(rand.NewPCG(t.Seed, 2))}, err
}

func (s *timerSender) send(from, to int, least, spread time.Duration) error {
	return s.sendAll(to-from, publishWindow, func(i int) {
		due := time.Now().Add(least + time.Duration(s.random.Int64N(int64(spread)))).UnixMilli()
		s.body = binary.LittleEndian.AppendUint64(s.bodies.write(s.body, from+i), uint64(due))
		s.queueSend(from+i, s.body, due)
	})
}

// receiveTimers returns how late each of count messages came, and fails if one is early or overdue.
func receiveTimers(consumer *mqTopic, t *Trial, from [mqQueues]int64, count int, lastDue time.Time) ([]time.Duration, error) {
	bodies, arrived, lateness := timerBodies(t), newTally(count), make([]time.Duration, 0, count)
	err := consumer.pullAll(from, func(body []byte) error {
		numbered := body[:max(len(body)-dueBytes, 0)]
		i := bodies.number(numbered)
		if err := bodies.check(numbered, i); err != nil {
			return err
		}
		late := time.Since(time.UnixMilli(int64(binary.LittleEndian.Uint64(body[len(numbered):]))))
		if lateness = append(lateness, late); late < 0 {
			return fmt.Errorf("message %d came %v early", i, -late)
		}
		return arrived.add(i)
	}, func() bool { return arrived.complete() || time.Since(lastDue) > 10*rawmq.Patience })
	if err == nil && !arrived.complete() {
		err = fmt.Errorf("%d timers ran, want %d", len(lateness), count)
	}
	return lateness, err
}

func fillTimers(ctx context.Context, t *Trial) error {
	sender, err := newTimerSender(ctx, t, mqTopicName)
	if err != nil {
		return err
	}
	return t.Measure(func() error { return sender.send(0, t.Messages, pendingFor, pendingSpread) })
}

func steadyTimers(ctx context.Context, t *Trial) error {
	const count = steadyPerSecond * int(steadyFor/time.Second)
	sender, err := newTimerSender(ctx, t, steadyTopic)
	if err != nil {
		return err
	}
	consumer, err := dialTopic(ctx, t, steadyTopic)
	if err != nil {
		return err
	}
	from, _, err := consumer.offsets(rawmq.MaxOffset)
	if err != nil {
		return err
	}
	began := time.Now()
	t.start(func() (err error) {
		for sent := 0; sent < count && err == nil; err = pause(ctx, steadyTick) {
			due := min(count, int(time.Since(began).Seconds()*steadyPerSecond))
			t.failOn(sender.send(sent, due, time.Second, steadySpread))
			sent = due
		}
		return err
	})
	return t.Measure(func() (err error) {
		t.Latencies, err = receiveTimers(consumer, t, from, count, began.Add(steadyFor+steadySpread))
		return err
	})
}

func awaitTimers(ctx context.Context, t *Trial) error {
	consumer, err := dialTopic(ctx, t, mqTopicName)
	if err != nil {
		return err
	}
	if _, released, err := consumer.offsets(rawmq.MaxOffset); err != nil {
		return err
	} else if released > 0 {
		return fmt.Errorf("%d timers ran before anything watched them: they were early, or the earlier steps took over %v", released, pendingFor)
	}
	return t.Measure(func() (err error) {
		t.Latencies, err = receiveTimers(consumer, t, [mqQueues]int64{}, t.Messages, time.Now().Add(pendingFor+pendingSpread))
		return err
	})
}
