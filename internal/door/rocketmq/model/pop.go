package model

import (
	"context"
	"errors"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/filter"
)

// Pop is a request for messages that no other member of the group sees for a while. They come from
// any queue.
type Pop struct {
	Topic, Group string
	Filter       *filter.Filter
	// MaxBytes bounds the messages together, unless the first is larger.
	MaxMessages, MaxBytes int
	Invisible             time.Duration
	// FromFirst starts a new group at the topic's oldest message. Orderly is as if the group's settings said so.
	FromFirst, Orderly bool
	// AwaitTopic treats a topic that does not exist yet as an empty one.
	AwaitTopic bool
}

// declinedWait is how soon a pop looks again after it has left a message for another member.
const declinedWait = time.Second

// Pop calls visit for each message that it hands out, and returns their leases' group once those are
// durable. Until ctx ends it waits for the first message, and it looks once even if ctx has ended. A
// delivery is valid during its visit, and must not be sent on if Pop fails.
//
// The caller answers for the messages with the group's Ack, ExtendBy and Terminate, by their sequences.
func (m *Model) Pop(ctx context.Context, p Pop, visit func(*broker.Delivery) error) (*broker.Group, error) {
	g, err := m.leasesFor(&p)
	if g == nil && err == nil && m.awaitTopic(ctx, p.Topic) {
		g, err = m.leasesFor(&p)
	}
	if g == nil || err != nil {
		return nil, err
	}
	turns, leave := m.poppers.join(g)
	defer leave()
	h := handout{model: m, Pop: p, group: g, visit: visit}
	for turns.take(ctx) {
		err = h.gather(ctx)
		moved := turns.release(len(h.leased) > 0)
		if len(h.leased) > 0 {
			return g, h.commit()
		}
		if err != nil || !h.declined {
			return g, err
		}
		select {
		case <-moved:
		case <-time.After(declinedWait):
		case <-ctx.Done():
			return g, nil
		}
	}
	return g, nil
}

// awaitTopic reports whether a topic was stored before ctx ended.
func (m *Model) awaitTopic(ctx context.Context, name string) bool {
	waiting, stored := context.WithCancel(ctx)
	defer stored()
	defer m.Broker.Listen(broker.Listener{TopicChanged: func(t *broker.Topic) {
		if t.Name() == name && isVisible(t) {
			stored()
		}
	}})()
	if t, _ := m.Topic(name); t.Stored == nil {
		<-waiting.Done()
	}
	return ctx.Err() == nil
}

// handout is one Pop's progress.
type handout struct {
	Pop
	model *Model
	group *broker.Group
	visit func(*broker.Delivery) error

	leased, skipped []broker.Seq
	bytes           int
	// others are the filters of the group's other members, once one was needed.
	others []*filter.Filter
	// full means that the next message did not fit, and declined that it is for another member.
	full, declined bool
	// lastAttempt means that a message that was leased will not be again.
	lastAttempt bool
	err         error
}

// gather returns once it has some messages, has declined one, or ctx has ended.
func (h *handout) gather(ctx context.Context) error {
	// A filter that matches little makes each look longer, since a look may cost a sync. Once there is
	// something to return, or no time left, only so many more are taken.
	const maxLookAhead, maxLastLooks = 1024, 16
	h.declined = false
	for ahead, lastLooks := 0, 0; ; {
		limit := h.MaxMessages - len(h.leased) + ahead
		h.others = nil
		taken, err := h.group.Take(limit, h.offer)
		ahead = min(2*len(h.skipped), maxLookAhead)
		h.skip()
		if err = errors.Join(err, h.err); err != nil || h.full || h.declined || len(h.leased) >= h.MaxMessages {
			return err
		}
		if len(h.leased) > 0 || ctx.Err() != nil {
			if lastLooks++; taken < limit || lastLooks > maxLastLooks {
				return nil
			}
		} else if taken < limit && !h.await(ctx) {
			return nil
		}
	}
}

func (h *handout) await(ctx context.Context) bool {
	ready := make(chan struct{})
	defer h.group.Notify(func() { close(ready) })()
	select {
	case <-ready:
		return true
	case <-ctx.Done():
		return false
	}
}

func (h *handout) offer(d *broker.Delivery) bool {
	if !h.Filter.Matches(&d.Message) {
		if h.declined = h.wantedByAnother(d); !h.declined {
			h.skipped = append(h.skipped, d.Seq)
		}
		return !h.declined
	}
	if h.bytes += len(d.Header) + len(d.Body); len(h.leased) > 0 && h.bytes > h.MaxBytes || len(h.leased) >= h.MaxMessages {
		h.full = true
		return false
	}
	if h.err = h.visit(d); h.err != nil {
		return false
	}
	h.leased = append(h.leased, d.Seq)
	h.lastAttempt = h.lastAttempt || d.Attempt >= h.group.Config().MaxAttempts
	return true
}

func (h *handout) wantedByAnother(d *broker.Delivery) bool {
	if h.others == nil {
		h.others = []*filter.Filter{}
		for _, member := range h.model.Consumers.Of(h.Group) {
			if s, found := member.Subscriptions[h.Topic]; found && s.Err == nil && s.Filter.String() != h.Filter.String() {
				h.others = append(h.others, s.Filter)
			}
		}
	}
	for _, f := range h.others {
		if f.Matches(&d.Message) {
			return true
		}
	}
	return false
}

// skip ends the leases of messages that no member wants. If that is lost, they are skipped again.
func (h *handout) skip() {
	if len(h.skipped) == 0 {
		return
	}
	batch := h.model.Broker.NewBatch()
	for _, seq := range h.skipped {
		batch.Ack(h.group, seq)
	}
	batch.Submit(nil)
	h.skipped = h.skipped[:0]
}

func (h *handout) commit() error {
	if h.lastAttempt {
		// If this fails, the broker holds the dead letter until it can make the topic itself.
		_ = h.model.ensureDeadLetterTopic(h.group)
	}
	batch := h.model.Broker.NewBatch()
	for _, seq := range h.leased {
		batch.ExtendBy(h.group, seq, h.Invisible)
	}
	h.model.CountPop(h.group.Topic(), h.Group, len(h.leased))
	return batch.Commit()
}
