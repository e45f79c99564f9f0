package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	daprComponent, daprTopic = "pubsub", "orders"
	daprBulk                 = 100
	orderField               = `"order":`
)

// daprProtocol is how an application and its publishers talk to their sidecar.
type daprProtocol interface {
	// serve runs the application until ctx ends. It passes on each request that delivers orders.
	serve(ctx context.Context, listener net.Listener, bulk bool, delivered func([]byte)) error
	// dial returns a function that publishes the orders with numbers from one to before another.
	dial(ctx context.Context, t *Trial, bulk bool) (func(from, to int) error, error)
}

// daprRun measures from the first publish to the last delivery.
type daprRun struct {
	daprProtocol
	connections int
	bulk        bool
}

var orderPadding = bytes.Repeat([]byte("x"), smallBytes)

func appendOrder(dst []byte, i int) []byte {
	start := len(dst)
	dst = append(strconv.AppendInt(append(dst, "{"+orderField...), int64(i), 10), `,"note":"`...)
	return append(append(dst, orderPadding[:smallBytes-(len(dst)-start)-2]...), `"}`...)
}

// valuesAfter yields the text from each marker up to the next of some characters. That is all the
// parsing that the application does, so that the cores go to the server.
func valuesAfter(text []byte, marker, ends string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			_, rest, _ := bytes.Cut(text, []byte(marker))
			end := bytes.IndexAny(rest, ends)
			if end < 0 || !yield(rest[:end]) {
				return
			}
			text = rest[end:]
		}
	}
}

func (d daprRun) drive(ctx context.Context, t *Trial) error {
	listener, err := net.Listen("tcp", t.App)
	if err != nil {
		return err
	}
	var arrived atomic.Pointer[tally]
	t.start(func() error {
		return d.serve(ctx, listener, d.bulk, func(request []byte) {
			for text := range valuesAfter(request, orderField, ",}") {
				i, err := strconv.Atoi(string(text))
				t.failOn(err)
				t.failOn(arrived.Load().add(i))
			}
		})
	})
	if err := awaitSidecar(ctx, t); err != nil {
		return err
	}
	publishers := make([]func(from, to int) error, d.connections)
	for i := range publishers {
		if publishers[i], err = d.dial(ctx, t, d.bulk); err != nil {
			return err
		}
	}
	step := 1
	if d.bulk {
		step = daprBulk
	}
	return t.warmAndMeasure(func(count int) error {
		arrived.Store(newTally(count))
		var drawn atomic.Int64
		var publishing sync.WaitGroup
		for _, publish := range publishers {
			publishing.Go(func() {
				for to := int(drawn.Add(int64(step))); to-step < count && ctx.Err() == nil; to = int(drawn.Add(int64(step))) {
					t.failOn(publish(to-step, min(to, count)))
				}
			})
		}
		publishing.Wait()
		return arrived.Load().await(ctx, count)
	})
}

func awaitSidecar(ctx context.Context, t *Trial) error {
	for began := time.Now(); ; {
		answer, err := http.Get("http://" + t.DaprHTTP + "/v1.0/healthz")
		if err == nil {
			if _ = answer.Body.Close(); answer.StatusCode == http.StatusNoContent {
				return nil
			}
			err = errors.New(answer.Status)
		}
		if time.Since(began) > time.Minute {
			return fmt.Errorf("the sidecar never became healthy: %w", err)
		}
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}
