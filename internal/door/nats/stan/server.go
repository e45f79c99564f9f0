// Package stan serves NATS Streaming, a protocol of protobuf requests over core NATS.
//
// A channel is a topic, and a subscription or queue group is a group with leases,
// so the broker keeps positions, ack timers and the number in flight. This package
// adds who is connected (client.go), which it also stores (registry.go), and who gets
// each message (feed.go, shares.go).
//
// Invariants:
//  1. Every success is answered after the sync that covers it.
//  2. A close or unsubscribe takes effect after the acks that its connection sent before it.
//  3. A subscription gets nothing before the answer to its request, or after the answer to its end.
//  4. An idle client or subscription holds no goroutine.
//
// Locks are taken in this order: client.mu, channel.mu, feed.turn, and then
// Server.mu or shares.mu. Only the first three are held while the disk is awaited,
// and no connection's reader takes them.
package stan

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/door/nats/stan/codec"
	"example.com/tribus/internal/router"
)

// Options configure a Server. A zero period or count takes nats-streaming-server's default.
type Options struct {
	Broker    *broker.Broker
	Router    *router.Router
	Gatherer  *reply.Gatherer
	ClusterID string
	Logger    *slog.Logger
	Limits    Limits

	HeartbeatInterval   time.Duration // 30 s
	HeartbeatTimeout    time.Duration // 10 s
	MaxMissedHeartbeats int           // 10
	// DuplicateTimeout is how long a client has to show that it is alive when another wants its id: 500 ms.
	DuplicateTimeout time.Duration
}

// Validate checks the options that a user sets.
func (o Options) Validate() error {
	switch {
	case !validID(o.ClusterID):
		return fmt.Errorf("the NATS Streaming cluster id %q must be made of letters, digits, - and _", o.ClusterID)
	case o.Limits.MaxAge < 0:
		return errors.New("the age limit of NATS Streaming channels cannot be negative")
	}
	return nil
}

func (o Options) withDefaults() Options {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.HeartbeatInterval = cmp.Or(o.HeartbeatInterval, 30*time.Second)
	o.HeartbeatTimeout = cmp.Or(o.HeartbeatTimeout, 10*time.Second)
	o.MaxMissedHeartbeats = cmp.Or(o.MaxMissedHeartbeats, 10)
	o.DuplicateTimeout = cmp.Or(o.DuplicateTimeout, 500*time.Millisecond)
	return o
}

// Server is NATS Streaming on one router.
type Server struct {
	options  Options
	registry registry
	recent   *router.Local[recent]
	unhandle []func()

	// The subjects that clients are told. They outlive a restart, so they hold nothing random.
	subjects                   codec.ConnectResponse
	ackPrefix, heartbeatPrefix string

	mu       sync.RWMutex // guards the maps, and orders closing with additions to tasks
	clients  map[string]*client
	byConnID map[string]*client
	// connecting holds the client ids whose connect request is under way.
	connecting map[string]bool
	channels   map[string]*channel
	byAckInbox map[string]*subscription
	// probes holds, by reply subject, those who wait for a heartbeat's answer.
	probes map[string]chan struct{}

	closed chan struct{}
	tasks  sync.WaitGroup
}

// New takes up the clients and subscriptions that the broker has stored, and starts to serve.
func New(options Options) (*Server, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	options = options.withDefaults()
	cluster := options.ClusterID
	discover := "_STAN.discover." + cluster
	s := &Server{
		options:  options,
		registry: registry{options.Broker, options.Logger},
		recent:   router.NewLocal(func(*router.Publisher, *recent) {}),
		subjects: codec.ConnectResponse{
			PubPrefix: "_STAN.pub." + cluster, SubRequests: "_STAN.sub." + cluster,
			UnsubRequests: "_STAN.unsub." + cluster, SubCloseRequests: "_STAN.subclose." + cluster,
			CloseRequests: "_STAN.close." + cluster, PingRequests: discover + ".pings",
		},
		ackPrefix: "_STAN.ack." + cluster + ".", heartbeatPrefix: "_STAN.heartbeat." + cluster + ".",

		clients: map[string]*client{}, byConnID: map[string]*client{}, connecting: map[string]bool{},
		channels: map[string]*channel{}, byAckInbox: map[string]*subscription{}, probes: map[string]chan struct{}{},
		closed: make(chan struct{}),
	}
	if err := s.restore(); err != nil {
		s.Close()
		return nil, fmt.Errorf("restore NATS Streaming: %w", err)
	}
	for pattern, handler := range map[string]router.Handler{
		s.subjects.PubPrefix + ".>": s.publish,
		s.ackPrefix + "*":           s.ack,
		s.heartbeatPrefix + "*":     s.heartbeatAnswered,
		s.subjects.PingRequests:     s.ping,
		discover:                    s.slow(s.serveConnect),
		s.subjects.CloseRequests:    s.slow(s.serveClose),
		s.subjects.SubRequests:      s.slow(s.serveSubscribe),
		s.subjects.UnsubRequests:    s.slow(func(r request) { s.serveUnsubscribe(r, eraseDurable) }),
		s.subjects.SubCloseRequests: s.slow(func(r request) { s.serveUnsubscribe(r, keepDurable) }),
	} {
		stop, err := options.Router.Handle(pattern, handler)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.unhandle = append(s.unhandle, stop)
	}
	return s, nil
}

// Close stops serving, and is called once. Clients stay registered for the next start. Drain the
// Gatherer first, or the requests that it holds go unanswered.
func (s *Server) Close() {
	for _, stop := range s.unhandle {
		stop()
	}
	s.mu.Lock()
	close(s.closed)
	s.mu.Unlock()
	s.tasks.Wait()

	// With no task left, nothing changes the clients or their subscriptions.
	for _, c := range s.clients {
		c.heartbeat.Stop()
		for _, sub := range c.subscriptions {
			sub.feed.remove(sub)
		}
	}
}

func (s *Server) isClosed() bool {
	select {
	case <-s.closed:
		return true
	default:
		return false
	}
}

// runTask calls task, and has Close wait for it, unless the server has closed.
func (s *Server) runTask(task func()) {
	if s.beginTask() {
		defer s.tasks.Done()
		task()
	}
}

func (s *Server) beginTask() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.isClosed() {
		return false
	}
	s.tasks.Add(1)
	return true
}
