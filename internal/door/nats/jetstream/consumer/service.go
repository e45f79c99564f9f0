// Package consumer is JetStream's consumers. Each is a broker group with leases, which decides what is
// delivered and when it is delivered again. This package decides to whom: it keeps the waiting pulls
// or the push binding, and speaks the protocol.
//
// Invariants:
//  1. A consumer delivers in turns (turn.go), one at a time, on a goroutine that lives only while
//     there is something to do. Whatever may give it work calls kick, which never blocks.
//  2. A message is taken from the group only if a subscriber with room gets it there and then.
//  3. Delivering or acknowledging a message allocates nothing and takes no lock.
//  4. Locks are taken in this order: stream.admin, consumer.mu, and then any one other.
package consumer

import (
	"cmp"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/router"
)

// Options configure a Service. Those from Logger on are optional.
type Options struct {
	Broker  *broker.Broker
	Router  *router.Router
	Replies *reply.Gatherer
	// Mux gets the consumers' handlers, and its Close ends them.
	Mux    *api.Mux
	Logger *slog.Logger
	// Nodes is nil on a single node.
	Nodes *nodes.Nodes
	// AllowReplicas accepts num_replicas above 1.
	AllowReplicas bool
	// MaxAckPending bounds that setting of every consumer that is made or updated.
	MaxAckPending int
}

// Service runs every stream's consumers. Its methods are safe for concurrent use.
type Service struct {
	broker        *broker.Broker
	router        *router.Router
	replies       *reply.Gatherer
	mux           *api.Mux
	logger        *slog.Logger
	nodes         *nodes.Nodes
	allowReplicas bool
	maxAckPending int

	registry registry
	sessions *router.Local[session]
	// loading keeps a group's older config from replacing its newer one.
	loading sync.Mutex
	// lastTicket numbers relayed pulls. It starts at random, so that no report of an earlier run fits.
	lastTicket atomic.Uint64

	mu     sync.RWMutex // guards closed, and orders it with additions to tasks
	closed bool
	tasks  sync.WaitGroup
}

// New returns a Service that has no consumers until Start.
func New(o Options) *Service {
	s := &Service{
		broker: o.Broker, router: o.Router, replies: o.Replies, mux: o.Mux, nodes: o.Nodes,
		allowReplicas: o.AllowReplicas, maxAckPending: o.MaxAckPending,
		logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), sessions: router.NewLocal(endRead),
	}
	s.lastTicket.Store(rand.Uint64())
	return s
}

// Start resumes the consumers that the broker has, and serves their API. It follows [broker.Broker.Listen].
func (s *Service) Start() {
	for _, t := range s.broker.Topics() {
		for _, g := range t.Groups(api.Door) {
			s.GroupChanged(g)
		}
	}
	s.handleRequests()
}

func (s *Service) handleRequests() {
	x := s.mux
	x.HandleAt(x.StreamLeader, "CONSUMER.CREATE.*", "consumer_create", s.createEphemeral)
	x.HandleAt(x.StreamLeader, "CONSUMER.CREATE.*.>", "consumer_create", s.createNamed)
	x.HandleAt(x.StreamLeader, "CONSUMER.DURABLE.CREATE.*.*", "consumer_create", s.createDurable)
	x.HandleAt(x.StreamLeader, "CONSUMER.INFO.*.*", "consumer_info", s.describe)
	x.HandleAt(x.StreamLeader, "CONSUMER.DELETE.*.*", "consumer_delete", s.delete)
	x.Handle("CONSUMER.NAMES.*", "consumer_names", s.names)
	x.HandleAt(x.StreamLeader, "CONSUMER.LIST.*", "consumer_list", s.list)
	x.HandleAt(x.StreamLeader, "CONSUMER.PAUSE.*.*", "consumer_pause", s.pause)
	x.HandleAt(x.StreamLeader, "CONSUMER.UNPIN.*.*", "consumer_unpin", s.unpin)
	x.HandleAt(x.StreamLeader, "CONSUMER.RESET.*.*", "consumer_reset", s.reset)
	x.Subscribe(pullPrefix+"*.*", s.handlePull)
	x.Subscribe(ackPrefix+">", s.handleAck)
	x.Subscribe(flowPrefix+"*.*.*", s.handleFlowAnswer)
	x.Serve(pullService, s.handleRelayedPull)
	x.Serve(pullEndService, s.handlePullEnd)
	x.Serve(ackService, s.handleAck)
	x.Serve(flowService, s.handleFlowAnswer)
}

// Close stops delivering, and tells the waiting pulls so. It follows the Mux's Close and the
// Gatherer's Drain, and may be called again.
func (s *Service) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.tasks.Wait()
	for _, c := range s.registry.all() {
		c.shutDown()
	}
}

// spawn runs a task on a goroutine that Close waits for, unless it is too late.
func (s *Service) spawn(task func()) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if !s.closed {
		s.tasks.Go(task)
	}
}

func (s *Service) isClosed() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.closed
}

// TopicChanged is for [broker.Listener].
func (s *Service) TopicChanged(t *broker.Topic) {
	if t.Deleted() {
		for _, c := range s.registry.dropStream(t) {
			c.kick()
		}
	}
}

// GaveUp is for [broker.Listener].
func (s *Service) GaveUp(g *broker.Group, seq broker.Seq, attempts int) {
	if name := g.Config().Name; name.Door == api.Door {
		s.adviseGaveUp(identity{api.StreamName(g.Topic().Name()), name.Name}, seq, attempts)
	}
}
