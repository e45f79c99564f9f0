package follow

import (
	"maps"
	"slices"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
)

// In a cluster every node has every link, and only the target's leader copies, from its own copy of the
// origin. The origin's leader is the one that lets go of what has been copied.

const letGoService = "jetstream.let-go"

// copied says that a keeper may finish with the messages before Next.
type copied struct {
	Origin string
	// Created tells the origin from a later one of the same name.
	Created int64
	Keeper  broker.GroupName
	Next    broker.Seq
}

func (l *link) letGo(keeper *broker.Group) error {
	f, next := l.follower, broker.Seq(l.next.Load())
	if l.origin.Leads() {
		return f.letGo(keeper, next)
	}
	_, err := nodes.Ask[struct{}](f.nodes, l.origin.Leader(), letGoService, copied{l.origin.Name(), l.origin.Created(), keeper.Config().Name, next})
	return err
}

func (f *Follower) answerLetGo(c copied) (struct{}, error) {
	origin := f.broker.Topic(c.Origin)
	if origin == nil || origin.Created() != c.Created || !origin.Leads() {
		return struct{}{}, broker.ErrUnavailable
	}
	keeper := origin.Group(c.Keeper)
	if keeper == nil {
		return struct{}{}, nil // The link is being removed, or finds out when it next attaches.
	}
	return struct{}{}, f.letGo(keeper, c.Next)
}

// Note remembers, for CatchUp, a topic that any node may have changed. It never blocks.
func (f *Follower) Note(t *broker.Topic) {
	f.notedMu.Lock()
	defer f.notedMu.Unlock()
	f.noted[t] = struct{}{}
}

// CatchUp returns once every topic that has been noted has had its Update.
func (f *Follower) CatchUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notedMu.Lock()
	topics := slices.Collect(maps.Keys(f.noted))
	f.noted = map[*broker.Topic]struct{}{}
	f.notedMu.Unlock()
	for _, t := range topics {
		f.update(t)
	}
}
