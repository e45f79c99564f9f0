//go:build unix

package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// patience is how long a backlog may take to be consumed.
const patience = 2 * time.Minute

// An order is about 200 bytes of JSON. The first, with no Number, only makes the topic.
type order struct {
	Number   int64  `json:"number"`
	Customer string `json:"customer"`
	Cents    int    `json:"cents"`
	Note     string `json:"note"`
}

var note = strings.Repeat("n", 128)

// A client is one side's way to one topic, whose group has the same name.
type client interface {
	publish(context.Context, order) error
	// subscribe returns once the group would keep a backlog.
	subscribe(handle func(order)) (stop func() error, err error)
	close()
}

type opener func(metadata map[string]string, topic string) (client, error)

type side struct {
	name                string
	open                opener
	published, consumed []sample
}

// A sample counts the CPU of this process, and so of the client alone.
type sample struct {
	messages  int64
	wall, cpu time.Duration
}

func (s sample) rate() float64 { return float64(s.messages) / s.wall.Seconds() }

func (s sample) cpuEach() time.Duration {
	return (s.cpu / time.Duration(s.messages)).Round(100 * time.Nanosecond)
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func startSample() (finish func(messages int64) sample) {
	wall, cpu := time.Now(), cpuTime()
	return func(messages int64) sample { return sample{messages, time.Since(wall), cpuTime() - cpu} }
}

// run publishes a backlog to a new topic, and then consumes it.
func (s *side) run(metadata map[string]string, counts bool) error {
	ctx := pprof.WithLabels(context.Background(), pprof.Labels("side", s.name))
	pprof.SetGoroutineLabels(ctx)
	c, err := s.open(metadata, "bench"+rand.Text()[:8])
	if err != nil {
		return err
	}
	defer c.close()
	if err := c.publish(ctx, order{}); err != nil {
		return err
	}
	stop, err := c.subscribe(func(order) {})
	if err != nil {
		return err
	}
	if err := stop(); err != nil {
		return err
	}

	published, err := publish(ctx, c)
	if err != nil {
		return err
	}
	consumed, err := consume(c, published.messages)
	if err == nil && counts {
		s.published, s.consumed = append(s.published, published), append(s.consumed, consumed)
	}
	return err
}

func publish(ctx context.Context, c client) (sample, error) {
	runtime.GC()
	var sent atomic.Int64
	var over atomic.Bool
	var publishers errgroup.Group
	finish := startSample()
	time.AfterFunc(*duration, func() { over.Store(true) })
	for range *concurrency {
		publishers.Go(func() (err error) {
			for more := true; more; more = err == nil && !over.Load() {
				err = c.publish(ctx, order{Number: sent.Add(1), Customer: "customer-1234", Cents: 1999, Note: note})
			}
			return err
		})
	}
	err := publishers.Wait()
	return finish(sent.Load()), err
}

// consume leaves out the time to join the group, and ends once every message has come.
func consume(c client, count int64) (sample, error) {
	runtime.GC()
	seen, done := make([]atomic.Bool, count+1), make(chan sample, 1)
	var distinct atomic.Int64
	start := sync.OnceValue(startSample)
	stop, err := c.subscribe(func(o order) {
		finish := start()
		if o.Number > 0 && !seen[o.Number].Swap(true) && distinct.Add(1) == count {
			done <- finish(count)
		}
	})
	if err != nil {
		return sample{}, err
	}
	select {
	case s := <-done:
		return s, stop()
	case <-time.After(patience):
		return sample{}, fmt.Errorf("only %d of %d messages came", distinct.Load(), count)
	}
}
