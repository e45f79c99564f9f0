package dapr

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/binder"
)

const (
	subscribePath = "/dapr/subscribe"
	// listTimeout keeps an app that never answers from stopping us asking again.
	listTimeout        = 30 * time.Second
	portPollInterval   = 100 * time.Millisecond
	defaultConcurrency = 64
)

// A subscriber keeps the app subscribed for as long as its port is open. Each
// spell of that is a session: the app is asked for its subscriptions, and a
// consumer is bound for each. Between sessions messages wait in the broker,
// where they use up no attempts and another instance of the app can have them.
type subscriber struct {
	opts      Options
	logger    *slog.Logger
	component *component
	app       *appClient

	ready atomic.Bool // the app has been asked once
	state atomic.Pointer[subscriberState]

	running     sync.WaitGroup
	subscribing context.Context // ends when stop is called
	unsubscribe context.CancelFunc
	handling    context.Context // ends when stop gives up on running handlers
	abandon     context.CancelFunc
}

// subscriberState is what status shows. It is replaced, never changed.
type subscriberState struct {
	active   []*subscription
	problems map[string]string // by what has the problem
}

func newSubscriber(opts Options, c *component, app *appClient) *subscriber {
	s := &subscriber{opts: opts, logger: opts.Logger.With("app", opts.AppID), component: c, app: app}
	s.subscribing, s.unsubscribe = context.WithCancel(context.Background())
	s.handling, s.abandon = context.WithCancel(context.Background())
	s.state.Store(&subscriberState{})
	return s
}

func (s *subscriber) start() {
	s.running.Go(func() {
		for s.awaitApp() {
			s.runSession()
			sleep(s.subscribing, portPollInterval)
		}
	})
}

// stop returns once every handler has finished, or has been cut short by ctx.
func (s *subscriber) stop(ctx context.Context) error {
	defer s.abandon()
	inTime := context.AfterFunc(ctx, s.abandon)
	s.unsubscribe()
	s.running.Wait()
	s.app.closeIdle()
	if !inTime() {
		return ctx.Err()
	}
	return nil
}

// awaitApp reports true once the app's port is open, and false after stop.
func (s *subscriber) awaitApp() bool {
	for tries := 0; s.subscribing.Err() == nil; tries++ {
		err := s.app.probe(s.subscribing)
		if err == nil {
			return true
		}
		if tries == 0 {
			s.logger.Info("waiting for the app to open its port", "address", s.app.address)
			s.state.Store(&subscriberState{problems: map[string]string{"app": err.Error()}})
		}
		sleep(s.subscribing, portPollInterval)
	}
	return false
}

// A session is one spell of the app being reachable.
type session struct {
	*subscriber
	ctx context.Context
	end context.CancelFunc

	listed    bool
	wanted    []*subscription
	consumers map[*subscription]binder.Consumer
}

// runSession subscribes, retrying what fails, and returns when the app has gone
// or stop is called.
func (s *subscriber) runSession() {
	se := &session{subscriber: s, consumers: make(map[*subscription]binder.Consumer)}
	se.ctx, se.end = context.WithCancel(s.subscribing)
	defer se.end()

	for failures := 1; !se.subscribe(); failures++ {
		if !sleep(se.ctx, s.opts.Backoff.Delay(failures)) {
			break
		}
	}
	<-se.ctx.Done()

	// The next session does not wait for these: a process that is going away may
	// sit on its last requests while its successor is already listening.
	for sub, consumer := range se.consumers {
		s.running.Go(func() {
			if err := consumer.Close(s.handling); err != nil {
				s.logger.Warn("unfinished messages will be delivered again", "topic", sub.Topic, "error", err)
			}
		})
	}
}

// subscribe does whatever is still to do, and reports whether that leaves
// nothing worth trying again.
func (se *session) subscribe() (done bool) {
	state := &subscriberState{problems: make(map[string]string)}
	if !se.listed {
		var err error
		se.wanted, err = se.list()
		se.listed = err == nil
		if isUnreachable(err) {
			se.end()
		}
		if err != nil {
			state.problems["GET "+subscribePath] = err.Error()
		}
	}
	done = se.listed
	for _, sub := range se.wanted {
		if err := sub.check(se.component.name); err != nil {
			state.problems[sub.String()] = err.Error()
		} else if err := se.bind(sub); err != nil {
			state.problems[sub.String()] = err.Error()
			done = false
		} else {
			state.active = append(state.active, sub)
		}
	}
	if se.ctx.Err() == nil {
		se.report(state)
	}
	return done
}

// report makes state the current one, and logs the problems that are new.
func (s *subscriber) report(state *subscriberState) {
	for what, problem := range state.problems {
		if s.state.Load().problems[what] != problem {
			s.logger.Error("cannot subscribe", "what", what, "error", problem)
		}
	}
	s.state.Store(state)
	s.ready.Store(true)
}

func (se *session) list() (subs []*subscription, err error) {
	ctx, cancel := context.WithTimeout(se.ctx, listTimeout)
	defer cancel()
	call := se.app.newCall(http.MethodGet, subscribePath)
	defer call.release()
	if err := se.app.do(ctx, call); err != nil {
		return nil, err
	}
	switch status := call.response.StatusCode(); status {
	case http.StatusOK:
		return parseSubscriptions(call.response.Body())
	case http.StatusNotFound, http.StatusNoContent:
		return nil, nil
	default:
		return nil, fmt.Errorf("the app answered with status %d", status)
	}
}

func (se *session) bind(sub *subscription) error {
	if se.consumers[sub] != nil {
		return nil
	}
	config := binder.ConsumerConfig{
		Destination: sub.Topic,
		Group:       se.opts.AppID,
		Concurrency: defaultConcurrency,
		Backoff:     se.opts.Backoff,
	}
	if se.opts.AppMaxConcurrency > 0 {
		config.Concurrency = se.opts.AppMaxConcurrency
	}
	consumer, err := se.component.binder.BindConsumer(se.ctx, config, newCourier(se, sub).deliver)
	if err != nil {
		return err
	}
	se.consumers[sub] = consumer
	se.logger.Info("subscribed", "topic", sub.Topic, "route", sub.path())
	return nil
}

// sleep waits for d, and reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
