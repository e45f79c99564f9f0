// Package stan serves NATS Streaming, a protocol of protobuf requests over core NATS.
//
// A channel is a topic, and a subscription or queue group is a group with leases,
// so the broker keeps positions, ack timers and the number in flight. This package
// adds who is connected (client.go), which it also stores (registry.go), and who gets
// each message (feed.go, shares.go).
//
// In a cluster, the node that leads the channels' shard does that for all (tenure.go), and
// the others forward requests to it. Publishes and most acks need only what the registry says
// (roster.go), so each node submits its own, and the broker carries them across an election.
//
// Invariants:
//  1. Every success is answered after the sync that covers it.
//  2. A close or unsubscribe takes effect after the acks that its connection sent before it.
//  3. A subscription gets nothing before the answer to its request, or after the answer to its end.
//  4. An idle client or subscription holds no goroutine.
//  5. A node that no longer leads delivers nothing, drops no client, and passes on the requests
//     that it has not finished.
//
// Locks are taken in this order: client.mu, channel.mu, feed.turn, and then
// tenure.mu or shares.mu. Only the first three are held while the disk is awaited,
// and no connection's reader takes them.
package stan

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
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

// Server is NATS Streaming on one node.
type Server struct {
	options   Options
	clustered bool
	registry  registry
	roster    roster
	topics    topics
	recent    *router.Local[recent]
	stops     []func()

	// The subjects that clients are told. They outlive a restart, so they hold nothing random.
	subjects                   codec.ConnectResponse
	ackPrefix, heartbeatPrefix string

	// latest is nil while this node keeps no clients. Its time may be over: see serving.
	latest atomic.Pointer[tenure]
	// news tells of a change of leader, of links or of latest.
	news bell
	// strandedSince is when a request first found no leader to go to, if none has been known since.
	strandedSince atomic.Pointer[time.Time]

	stopped   chan struct{}
	following sync.WaitGroup
}

// New starts to serve. A single node first takes up the clients and subscriptions that the broker has
// stored. A node of a cluster does that whenever it comes to lead.
func New(options Options) (*Server, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	options = options.withDefaults()
	cluster := options.ClusterID
	discover := "_STAN.discover." + cluster
	s := &Server{
		options:   options,
		clustered: options.Broker.Cluster() != nil,
		registry:  registry{options.Broker, options.Logger},
		topics:    topics{broker: options.Broker, limits: options.Limits, byChannel: map[string]*broker.Topic{}},
		recent:    router.NewLocal(func(_ *router.Publisher, last *recent) { last.rosterChecked = false }),
		subjects: codec.ConnectResponse{
			PubPrefix: "_STAN.pub." + cluster, SubRequests: "_STAN.sub." + cluster,
			UnsubRequests: "_STAN.unsub." + cluster, SubCloseRequests: "_STAN.subclose." + cluster,
			CloseRequests: "_STAN.close." + cluster, PingRequests: discover + ".pings",
		},
		ackPrefix: "_STAN.ack." + cluster + ".", heartbeatPrefix: "_STAN.heartbeat." + cluster + ".",
		stopped: make(chan struct{}),
	}
	s.roster.registry = s.registry
	if s.clustered {
		s.stops = append(s.stops, options.Broker.Listen(broker.Listener{LeaderChanged: s.news.ring}), options.Router.WatchLinks(s.news.ring))
		s.following.Go(s.followLeadership)
	} else if err := s.takeOver(); err != nil {
		return nil, fmt.Errorf("restore NATS Streaming: %w", err)
	}

	// A service, for what other nodes forward, is named by what its subjects begin with.
	for _, e := range []struct {
		service, wildcard string
		handler           router.Handler
	}{
		{s.subjects.PubPrefix, ".>", s.publish},
		{s.ackPrefix, "*", s.ack},
		{s.heartbeatPrefix, "*", s.heartbeatAnswered},
		{s.subjects.PingRequests, "", s.ping},
		{discover, "", s.slow((*tenure).serveConnect, connectFailure)},
		{s.subjects.CloseRequests, "", s.slow((*tenure).serveClose, status)},
		{s.subjects.SubRequests, "", s.slow((*tenure).serveSubscribe, subscriptionStatus)},
		{s.subjects.UnsubRequests, "", s.slow(serveUnsubscribe(eraseDurable), subscriptionStatus)},
		{s.subjects.SubCloseRequests, "", s.slow(serveUnsubscribe(keepDurable), subscriptionStatus)},
	} {
		stop, err := options.Router.Handle(e.service+e.wildcard, e.handler)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.stops = append(s.stops, stop, options.Router.Serve(e.service, e.handler))
	}
	return s, nil
}

// Close stops serving, and is called once. Clients stay registered for the next start, or the next
// leader. Drain the Gatherer first, or the requests that it holds go unanswered.
func (s *Server) Close() {
	for _, stop := range s.stops {
		stop()
	}
	close(s.stopped)
	s.following.Wait()
	s.resign()
}
