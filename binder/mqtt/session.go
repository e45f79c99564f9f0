package mqtt

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/redial"
	"example.com/tribus/binder/internal/running"
)

// steadyAfter is how long a connection must last for its loss to count as the first.
const steadyAfter = time.Minute

// reconnectBackoff also slows two instances that keep taking one session from each other.
var reconnectBackoff = binder.Backoff{Initial: 100 * time.Millisecond, Max: 5 * time.Second}

// A session is what the broker keeps for one client id, and our connection to it.
type session struct {
	settings *settings
	logger   *slog.Logger
	clientID string
	clean    bool
	users    int // guarded by the binder's mu

	link *redial.Slot[*connection]
	held *held
	// subscribing keeps the end of a subscription from overtaking its new start.
	subscribing sync.RWMutex

	open    context.Context
	end     context.CancelFunc
	keeping sync.Once
	keeper  sync.WaitGroup
}

func newSession(b *Binder, clientID string, clean bool) *session {
	s := &session{settings: b.settings, logger: b.logger.With("clientID", clientID), clientID: clientID, clean: clean}
	s.open, s.end = context.WithCancel(context.Background())
	s.link, s.held = redial.New(s.dial), newHeld(s.open, s.logger)
	return s
}

// subscribe returns once the broker has the subscription, which is from then on
// renewed with every connection for as long as it has a consumer.
func (s *session) subscribe(ctx context.Context, filter string) error {
	conn, err := s.link.Get(ctx)
	if err != nil {
		return err
	}
	s.subscribing.RLock()
	defer s.subscribing.RUnlock()
	s.keeping.Do(func() { s.keeper.Go(func() { s.keep(conn) }) })
	return conn.subscribe(ctx, filter, s.settings.qos)
}

// unsubscribe gives up a filter that has no consumers, and its messages with it.
func (s *session) unsubscribe(filter string) {
	s.subscribing.Lock()
	defer s.subscribing.Unlock()
	if slices.Contains(s.held.filters(), filter) {
		return // Another has just been bound.
	}
	ctx, cancel := context.WithTimeout(s.open, farewellTimeout)
	defer cancel()
	conn, err := s.link.TryOnce(ctx)
	if err == nil {
		err = conn.await(ctx, conn.client.Unsubscribe(filter))
	}
	if err != nil {
		s.logger.Warn("cannot unsubscribe", "topic", filter, "error", err)
		return
	}
	s.held.discard(filter)
}

func (s *session) keep(conn *connection) {
	for losses := 1; conn != nil; losses++ {
		since := time.Now()
		select {
		case <-s.open.Done():
			return
		case <-conn.open.Done():
		}
		if time.Since(since) > steadyAfter {
			losses = 1
		}
		if losses < 3 {
			s.logger.Warn("connecting to the MQTT broker again", "error", context.Cause(conn.open))
		} else {
			s.logger.Warn("the MQTT broker keeps hanging up, as it does if two instances have one consumerID; give each its own, and a $share/ topic",
				"error", context.Cause(conn.open))
		}
		conn = s.reconnect(losses)
	}
}

// reconnect returns nil if the session is closed first. It subscribes even if the
// broker says it has the session, which may be an older copy of it.
func (s *session) reconnect(failures int) *connection {
	for warned := false; running.Sleep(s.open, reconnectBackoff.Delay(failures)); failures++ {
		conn, err := s.link.TryOnce(s.open)
		if err == nil {
			for _, filter := range s.held.filters() {
				if failure := conn.subscribe(s.open, filter, s.settings.qos); failure != nil {
					err = failure
				}
			}
		}
		if err == nil {
			s.logger.Info("connected to the MQTT broker again")
			return conn
		}
		if !warned && s.open.Err() == nil {
			s.logger.Warn("cannot read messages; trying until it works", "error", err)
			warned = true
		}
	}
	return nil
}

// close leaves whatever is unacknowledged to the session's next connection.
func (s *session) close() {
	s.end()
	s.keeper.Wait()
	s.link.Close((*connection).hangUp)
}
