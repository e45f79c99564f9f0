package dapr

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/door/dapr/app"
)

const (
	// listTimeout keeps an app that never answers from stopping us asking again.
	listTimeout      = 30 * time.Second
	portPollInterval = 100 * time.Millisecond
)

var errUnhealthy = errors.New("the app is unhealthy")

// A subscriber keeps the app subscribed for as long as it is reachable and
// healthy. Each spell of that is a session: the app is asked for its
// subscriptions, and each gets a courier. Between sessions messages wait in the
// broker, where they use up no attempts and another instance can have them.
type subscriber struct {
	opts   *Options
	logger *slog.Logger
	client app.Client
	turns  turns
	health appHealth

	subscribing context.Context
	monitoring  phase // goes on while shutdown is blocked
	running     sync.WaitGroup
	reloaded    chan struct{}

	ready atomic.Bool // the app has been asked once, or found unhealthy
	state atomic.Pointer[subscriberState]

	// mu is held while consumers are bound. It guards the inputs of reconcile.
	mu         sync.Mutex
	catalog    *catalog
	listed     []*subscription // the app's last answer
	appProblem error
	session    *phase
	couriers   map[source]*courier
}

// subscriberState is what status shows. It is replaced, never changed.
type subscriberState struct {
	subscriptions []*subscription
	problems      map[string]string // by what has the problem
}

func newSubscriber(subscribing context.Context, opts *Options, client app.Client) *subscriber {
	s := &subscriber{
		opts: opts, logger: opts.Logger.With("app", opts.AppID), client: client, turns: newTurns(opts.AppMaxConcurrency),
		health:      appHealth{changed: make(chan struct{})},
		subscribing: subscribing, monitoring: newPhase(context.Background()), reloaded: make(chan struct{}, 1),
		catalog: new(catalog),
	}
	s.state.Store(new(subscriberState))
	return s
}

func (s *subscriber) start() {
	if s.opts.AppPort == 0 {
		return
	}
	if s.opts.NoProgrammaticSubscriptions {
		s.logger.Info("Skipping programmatic subscription loading, as --disable-init-endpoints says")
	}
	s.running.Go(func() {
		if check := s.opts.AppHealth; check != nil && s.awaitPort() {
			s.running.Go(func() { s.health.monitor(s.monitoring, s.client, check, s.logger) })
		}
		for s.awaitHealth() && s.awaitPort() {
			s.runSession()
			sleep(s.subscribing, portPollInterval)
		}
	})
}

// close follows the end of subscribing, and of every handler.
func (s *subscriber) close() {
	s.monitoring.end()
	s.running.Wait()
	s.client.Close()
}

// use brings the subscriptions in line with a new catalog.
func (s *subscriber) use(c *catalog) {
	s.update(func() { s.catalog = c })
	select {
	case s.reloaded <- struct{}{}:
	default:
	}
}

// awaitPort reports true once the app's port is open, and false at shutdown.
func (s *subscriber) awaitPort() bool {
	for tries := 0; s.subscribing.Err() == nil; tries++ {
		err := s.client.Connect(s.subscribing)
		if err == nil {
			return true
		}
		if tries == 0 && s.subscribing.Err() == nil {
			s.logger.Info("waiting for the app to open its port", "port", s.opts.AppPort)
			s.update(func() { s.appProblem = err })
		}
		sleep(s.subscribing, portPollInterval)
	}
	return false
}

// awaitHealth reports true once the app is healthy, and false at shutdown.
func (s *subscriber) awaitHealth() bool {
	for s.opts.AppHealth != nil {
		now, changed := s.health.get()
		if now == healthy {
			break
		}
		if now == unhealthy {
			s.update(func() { s.appProblem = errUnhealthy })
			s.ready.Store(true)
		}
		select {
		case <-changed:
		case <-s.subscribing.Done():
			return false
		}
	}
	return true
}

// runSession subscribes, retrying what fails, and returns when the app has gone
// or at shutdown. It does not wait for running handlers: a process that is going
// away may sit on its last requests while its successor is already listening.
func (s *subscriber) runSession() {
	session := newPhase(s.subscribing)
	defer s.update(func() { s.session = nil })
	defer session.end()
	s.running.Go(func() {
		s.health.await(session, unhealthy)
		session.end()
	})

	asked := s.opts.NoProgrammaticSubscriptions
	for failures := 0; ; {
		var err error
		if !asked {
			asked, err = s.ask(session)
		}
		if session.Err() != nil || errors.Is(err, app.ErrUnreachable) {
			return
		}
		if err != nil && failures == 0 {
			s.logger.Error("cannot get the app's subscriptions; trying until it works", "error", err)
		}
		var retry <-chan time.Time
		if settled := s.update(func() { s.session, s.appProblem = &session, err }); settled && err == nil {
			failures = 0
		} else {
			failures++
			retry = time.After(s.opts.Backoff.Delay(failures))
		}
		s.ready.Store(true)

		select {
		case <-retry:
		case <-s.reloaded:
		case <-session.Done():
			return
		}
	}
}

// ask gets the app's programmatic subscriptions. As in Dapr, it is not asked
// while there is nothing to subscribe to.
func (s *subscriber) ask(ctx context.Context) (answered bool, err error) {
	s.mu.Lock()
	hasComponents := len(s.catalog.components) > 0
	s.mu.Unlock()
	if !hasComponents {
		return false, nil
	}

	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	specs, err := s.client.Subscriptions(ctx)
	if err != nil {
		return false, err
	}
	listed := make([]*subscription, len(specs))
	for i, spec := range specs {
		listed[i] = newSubscription(spec, programmatic)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = listed
	return true, nil
}

// update makes a change under the lock, and then starts and stops couriers to
// suit. It reports whether that leaves nothing worth trying again.
func (s *subscriber) update(change func()) (settled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()

	wanted, problems := s.wanted()
	old := s.couriers
	s.couriers = make(map[source]*courier)
	for _, sub := range wanted {
		c := old[sub.source()]
		if c != nil && s.session != nil && c.taking.Err() == nil && c.component == s.catalog.components[sub.PubSub] && c.sub.isSameAs(sub) {
			s.couriers[sub.source()] = c
			delete(old, sub.source())
		}
	}
	for _, c := range old {
		c.taking.end()
	}

	settled = true
	for _, sub := range wanted {
		if s.couriers[sub.source()] == nil {
			if transient, err := s.serve(sub); err != nil {
				problems[sub.String()], settled = err.Error(), settled && !transient
			}
		}
	}
	s.report(wanted, problems)
	return settled
}

// wanted returns the subscriptions in force. Of several for one source, the last
// programmatic one wins, and otherwise the first declarative one.
func (s *subscriber) wanted() (subs []*subscription, problems map[string]string) {
	problems = make(map[string]string)
	places := make(map[source]int)
	for _, sub := range slices.Concat(s.catalog.declared, s.listed) {
		switch i, taken := places[sub.source()]; {
		case sub.origin == programmatic && len(sub.Rules) == 0:
			if !taken {
				problems[sub.String()] = errNoRoute.Error()
			}
		case !taken:
			places[sub.source()], subs = len(subs), append(subs, sub)
			delete(problems, sub.String())
		case sub.origin == programmatic:
			subs[i] = sub
		}
	}
	return subs, problems
}

// serve checks sub, and starts its courier if there is a session.
func (s *subscriber) serve(sub *subscription) (transient bool, err error) {
	component := s.catalog.components[sub.PubSub]
	if component == nil {
		return false, fmt.Errorf("pubsub %s is not found", sub.PubSub)
	}
	if err := component.checkSubscribe(sub); err != nil {
		return false, err
	}
	c, err := newCourier(s.opts, component, sub, destination{Receiver: s.client, deliverBulk: s.client.DeliverBulk, turns: s.turns})
	if err != nil || s.session == nil || s.session.Err() != nil {
		return false, err
	}
	c.to.lost = s.session.end
	if err := c.start(); err != nil {
		return true, err
	}
	s.couriers[sub.source()] = c
	return false, nil
}

// report replaces the state, and logs the problems that are new.
func (s *subscriber) report(subs []*subscription, problems map[string]string) {
	for what, problem := range problems {
		if s.state.Load().problems[what] != problem && s.subscribing.Err() == nil {
			s.logger.Error("failed to subscribe to topics: "+problem, "what", what)
		}
	}
	if s.appProblem != nil {
		problems["app"] = s.appProblem.Error()
	}
	s.state.Store(&subscriberState{subscriptions: subs, problems: problems})
}
