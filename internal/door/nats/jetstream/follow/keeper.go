package follow

import (
	"errors"
	"math"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
)

// A link's keeper is the group that makes its origin keep what has yet to be copied: one of the
// link's own, or the consumer that its source names, which then also says what to copy.

var (
	errNoConsumer         = errors.New("consumer not found")
	errMirrorNeedsFlowAck = api.NewError(400, 10214, "stream mirror consumer requires flow control ack policy")
	errSourceNeedsFlowAck = api.NewError(400, 10217, "stream source consumer requires flow control ack policy")
)

// namedConsumer returns nil if the source names none.
func (l *link) namedConsumer(origin *broker.Topic) (*broker.Group, error) {
	if l.source.Consumer == nil {
		return nil, nil
	}
	group := origin.Group(broker.GroupName{Door: api.Door, Name: l.source.Consumer.Name})
	if group == nil {
		return nil, errNoConsumer
	}
	config, err := spec.Of(group)
	switch {
	case err != nil || config.AckPolicy == spec.AckFlowControl:
		return group, err
	case l.mirror:
		return nil, errMirrorNeedsFlowAck
	default:
		return nil, errSourceNeedsFlowAck
	}
}

// ownKeeper returns nil if consuming removes nothing from the origin.
func (l *link) ownKeeper() (*broker.Group, error) {
	group := l.origin.Group(l.groupName)
	if group != nil || l.origin.Config().Retention == broker.UntilLimits {
		return group, nil
	}
	config := broker.GroupConfig{Name: l.groupName, Filter: l.filter, Acks: broker.AckNone}
	return l.origin.CreateGroup(config, broker.Start{Seq: broker.Seq(l.next.Load())})
}

// filterWith returns what to copy. consumer is what namedConsumer returned.
func (l *link) filterWith(consumer *broker.Group) broker.Filter {
	if consumer != nil {
		return consumer.Config().Filter
	}
	return l.filter
}

// oldestUnfinished returns the first sequence that a consumer has yet to acknowledge.
func oldestUnfinished(consumer *broker.Group) (broker.Seq, error) {
	state, err := consumer.State()
	if state.InFlight > 0 {
		return state.OldestInFlight, err
	}
	return state.Next, err
}

// letGo finishes with the messages before next, which have been copied.
func (f *Follower) letGo(keeper *broker.Group, next broker.Seq) error {
	for {
		_, err := keeper.TakeHere(math.MaxInt, func(d *broker.Delivery) bool { return d.Seq < next })
		if err != nil || keeper.Config().Acks == broker.AckNone {
			return err
		}
		state, err := keeper.State()
		if err != nil || state.InFlight == 0 || state.OldestInFlight >= next {
			return err
		}
		// A named consumer's acks are cumulative.
		batch := f.broker.NewBatch()
		batch.Ack(keeper, min(state.LastDelivered, next-1))
		if err := batch.Commit(); err != nil {
			return err
		}
	}
}

// release lets the origin forget a link that has stopped. A named consumer stays.
func (l *link) release() error {
	if l.origin == nil || l.origin.Deleted() {
		return nil
	}
	if group := l.origin.Group(l.groupName); group != nil {
		return group.Delete()
	}
	return nil
}
