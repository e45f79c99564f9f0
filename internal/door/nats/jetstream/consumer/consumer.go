package consumer

import (
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
	"example.com/tribus/internal/router"
)

// identity names a consumer, in the fields that advisories use.
type identity struct {
	Stream   string `json:"stream"`
	Consumer string `json:"consumer"`
}

// dotted returns the names as subjects carry them.
func (id identity) dotted() string { return id.Stream + "." + id.Consumer }

type consumer struct {
	identity
	key     string
	service *Service
	group   *broker.Group
	// config is never changed in place.
	config atomic.Pointer[spec.Config]

	// These are how connections and callbacks reach the consumer without waiting for a turn.
	runState   atomic.Int32
	kick       func()
	arrivals   arrivals
	relay      relay
	samples    samples
	lastAck    atomic.Int64 // in Unix nanoseconds
	highestAck atomic.Uint64
	// awaitedFlow numbers the flow control request that is unanswered, or is zero.
	awaitedFlow atomic.Uint64
	// flowAckLimit is the highest sequence that the answer to that request can acknowledge.
	flowAckLimit atomic.Uint64

	mu    sync.Mutex // is held for a whole turn, and guards the rest
	ended bool
	// leading is whether this node led the stream when the consumer last looked.
	leading  bool
	out      *router.Publisher
	audience audience
	frame    frame
	replay   replay
	waits    waits
	retry    retry
	// emptyTakes counts the Takes in a row that yielded nothing.
	emptyTakes int
	// now is when the present turn began.
	now time.Time
	// lastActive is when the consumer was last known to be in use, apart from acks.
	lastActive, lastDelivery time.Time
	// settled is how far the consumer had come when it last had nothing in flight.
	settled    sequences
	hasSettled bool
	// paused is whether the last turn found the consumer paused.
	paused bool
}

// audience is where a consumer's messages go: waiting pulls, or a deliver subject. Its methods need
// the consumer's mutex held.
type audience interface {
	// prepare begins a turn: it takes in what has arrived and drops what has gone.
	prepare()
	// demand returns how many messages can be sent now. If it is none for a reason that will pass,
	// it has asked the consumer's waits for a turn at that point.
	demand(o *broker.Outlook) int
	// offer sends a framed message, or reports that nobody can take it now.
	offer(d *broker.Delivery, m *router.Message) bool
	// conclude ends a turn: it sends the statuses that are due, and schedules the next. exhausted
	// means that nothing more is about to be delivered.
	conclude(exhausted bool)
	// attended reports whether anyone is waiting for messages.
	attended() bool
	// describe fills in the audience's part of the consumer's info.
	describe(*info)
	// dismiss ends the audience, because the consumer is deleted, the server stops or the leader changes.
	dismiss(why status)
}

func (s *Service) newConsumer(g *broker.Group, config *spec.Config) *consumer {
	c := &consumer{
		identity: identity{api.StreamName(g.Topic().Name()), config.Name},
		service:  s, group: g, out: s.router.NewPublisher(), lastActive: time.Now(), leading: s.nodes == nil,
	}
	c.key, c.kick = c.dotted(), c.requestTurn
	c.frame.ackPrefix, c.waits.wake = ackPrefix+c.key+".", c.kick
	c.setConfig(config)
	c.replay = newReplay(g.Topic(), config)
	c.audience = c.newAudience()
	return c
}

func (c *consumer) newAudience() audience {
	if c.config.Load().IsPush() {
		return &push{consumer: c}
	}
	return &pulls{consumer: c}
}

func (c *consumer) setConfig(config *spec.Config) {
	c.config.Store(config)
	percent, _ := config.SamplePercent() // It was checked before it was stored.
	c.samples.percent.Store(int64(percent))
}

// The values of runState.
const (
	idle int32 = iota
	running
	// runAgain means that the turn under way may have missed something.
	runAgain
)

// requestTurn makes sure that a turn begins after this call.
func (c *consumer) requestTurn() {
	if c.runState.Swap(runAgain) == idle {
		c.service.spawn(c.run)
	}
}

func (c *consumer) run() {
	for !c.service.isClosed() {
		c.runState.Store(running)
		if unused := c.turn(); unused {
			c.expire()
		}
		if c.runState.CompareAndSwap(running, idle) {
			return
		}
	}
}

// delete needs the stream's admin mutex held.
func (c *consumer) delete() error {
	if err := c.group.Delete(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(true)
	return nil
}

func (c *consumer) shutDown() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(c.group.Deleted())
}

// end needs the mutex held.
func (c *consumer) end(deleted bool) {
	if c.ended {
		return
	}
	c.ended = true
	c.waits.stop()
	why := statusShutdown
	if deleted {
		why = statusDeleted
	}
	c.audience.dismiss(why)
	c.recallPulls(why, func(ticket) bool { return true })
	c.out.Flush()
	if !deleted {
		return
	}
	if c.service.registry.remove(c); c.group.Topic().Leads() {
		c.adviseAction("DELETED", "delete")
	}
}
