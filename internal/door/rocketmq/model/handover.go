package model

import (
	"context"
	"time"

	"example.com/tribus/internal/broker"
)

// handoverInterval is how often the model looks for groups that have changed between pulling and popping.
const handoverInterval = 10 * time.Minute

// watchHandovers drops the place that such a group has left behind, which would keep its topic from
// ever shrinking.
func (m *Model) watchHandovers(ctx context.Context) {
	for {
		select {
		case <-time.After(handoverInterval):
			m.dropOvertakenPlaces()
		case <-ctx.Done():
			return
		}
	}
}

func (m *Model) dropOvertakenPlaces() {
	for _, t := range m.Topics() {
		if !t.Stored.Leads() {
			continue
		}
		for _, g := range t.Stored.Groups(Door) {
			if err := m.dropOvertakenPlace(&t, g); err != nil && !g.Deleted() {
				m.Logger.Warn("cannot compare a group's offsets with its leases", "topic", t.Name, "group", g.Config().Name.Name, "error", err)
			}
		}
	}
}

// dropOvertakenPlace removes a group's offsets or its leases, if the other is as far on in every queue.
func (m *Model) dropOvertakenPlace(t *Topic, g *broker.Group) error {
	name := g.Config().Name.Name
	pulled := t.committed(name, t.ReadQueues)
	if !hasOffset(pulled) {
		return nil
	}
	popped, err := g.Offsets(len(pulled))
	if err != nil {
		return err
	}
	pullsLag, popsLag := false, false
	for q, offset := range pulled {
		first, _ := t.QueueRange(broker.Queue(q))
		offset = max(offset, first)
		pullsLag, popsLag = pullsLag || offset < int64(popped[q]), popsLag || offset > int64(popped[q])
	}
	leasedUntil, err := g.LeasedUntil()
	switch {
	case err != nil:
		return err
	case !pullsLag && leasedUntil < time.Now().UnixNano() && !m.poppers.has(g):
		return g.Delete()
	case !popsLag:
		return m.deleteOffsets(t, name)
	}
	return nil
}
