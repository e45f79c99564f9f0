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
	if err != nil {
		return nil, err
	}
	if g == nil {
		<-ctx.Done()
		return nil, nil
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
	err            error
}

// gather returns once it has some messages, has declined one, or ctx has ended.
func (h *handout) gather(ctx context.Context) error {
	// A filter that matches little may take this many more looks to fill the request.
	const maxLooks = 64
	h.declined = false
	for looks := 0; ; looks++ {
		room := h.MaxMessages - len(h.leased)
		h.others = nil
		taken, err := h.group.Take(room, h.offer)
		h.skip()
		if err = errors.Join(err, h.err); err != nil || h.full || h.declined {
			return err
		}
		if len(h.leased) > 0 && (taken < room || len(h.leased) == h.MaxMessages || looks >= maxLooks) || ctx.Err() != nil && (taken < room || looks >= maxLooks) {
			return nil
		}
		if taken < room && !h.await(ctx) {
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
	if h.bytes += len(d.Header) + len(d.Body); len(h.leased) > 0 && h.bytes > h.MaxBytes {
		h.full = true
		return false
	}
	if h.err = h.visit(d); h.err != nil {
		return false
	}
	h.leased = append(h.leased, d.Seq)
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
	batch := h.model.Broker.NewBatch()
	for _, seq := range h.leased {
		batch.ExtendBy(h.group, seq, h.Invisible)
	}
	return batch.Commit()
}
