package embedded

import (
	"slices"
	"strings"
	"sync/atomic"

	"example.com/tribus/binder"
	"example.com/tribus/internal/broker"
)

// sources is the broker's groups that one consumer reads. There is one, unless
// the destination has moved between topics, as when a stream comes to capture
// its name. The earlier ones stay, since they may hold a backlog.
type sources struct {
	destination destination
	group       groupID
	ordered     bool
	all         []*source
	// outdated means that a producer, on any node, may have put the group in another topic.
	outdated atomic.Bool
}

type source struct {
	group *broker.Group
	// ready means that Take is worth calling. The broker sets it.
	ready       atomic.Bool
	stopWaiting func()
	// failed keeps a source that cannot be read from being logged at every try.
	failed bool
}

func openSources(d destination, config binder.ConsumerConfig) (*sources, error) {
	s := &sources{destination: d, group: newGroupID(config.Group), ordered: config.Ordered}
	if err := s.search(); err != nil {
		return nil, err
	}
	return s, s.refresh()
}

// watch notes changes to the group until stop is called, and any that it has missed.
func (s *sources) watch() (stop func()) {
	defer s.outdated.Store(true)
	return s.destination.broker.Listen(broker.Listener{GroupChanged: func(g *broker.Group) {
		name := g.Config().Name
		if id, _, _ := strings.Cut(name.Name, "/"); name.Door == groupDoor && groupID(id) == s.group {
			s.outdated.Store(true)
		}
	}})
}

// search joins every topic that the group is in.
func (s *sources) search() error {
	for _, t := range s.destination.broker.Topics() {
		if t.Group(s.destination.groupName(t, s.group)) != nil {
			if err := s.join(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// refresh forgets the groups that were deleted, and joins the topics that have
// come to take the destination's messages.
func (s *sources) refresh() error {
	s.all = slices.DeleteFunc(s.all, func(src *source) bool { return src.group.Deleted() })
	if s.outdated.Swap(false) {
		if err := s.search(); err != nil {
			s.outdated.Store(true)
			return err
		}
	}
	current, err := s.destination.topic()
	if err != nil {
		return err
	}
	// It may hold a backlog, and RocketMQ sends to it even while a stream captures its name.
	if named := s.destination.broker.Topic(s.destination.name); named != nil && named != current && named.Config().Origin == broker.FirstUse {
		if err := s.join(named); err != nil {
			return err
		}
	}
	return s.join(current)
}

func (s *sources) join(t *broker.Topic) error {
	group, err := s.destination.ensureGroup(t, s.group, s.ordered)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(s.all, func(src *source) bool { return src.group == group }) {
		if err := setOrder(group, s.ordered); err != nil {
			return err
		}
		src := &source{group: group, stopWaiting: func() {}}
		src.ready.Store(true)
		s.all = append(s.all, src)
	}
	return nil
}
