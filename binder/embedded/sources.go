package embedded

import (
	"errors"
	"net/url"
	"slices"
	"sync/atomic"

	"example.com/tribus/internal/broker"
)

// groupDoor keeps the groups of binders apart from those of other doors.
const groupDoor = "binder"

// sources is the broker's groups that one consumer reads. There is one, unless
// the destination has moved between topics, as when a stream comes to capture
// its name. The earlier ones stay, since they may hold a backlog.
type sources struct {
	destination destination
	group       string
	all         []*source
}

type source struct {
	group *broker.Group
	// ready means that Take is worth calling. The broker sets it.
	ready       atomic.Bool
	stopWaiting func()
	// failed keeps a source that cannot be read from being logged at every try.
	failed bool
}

func openSources(d destination, group string) (*sources, error) {
	s := &sources{destination: d, group: group}
	for _, t := range d.broker.Topics() {
		madeForName := t.Name() == d.name && t.Config().Origin == broker.FirstUse
		if madeForName || t.Group(s.groupName(t)) != nil {
			if err := s.join(t); err != nil {
				return nil, err
			}
		}
	}
	return s, s.refresh()
}

// refresh forgets the groups that were deleted, and joins the topic that the
// destination now stands for.
func (s *sources) refresh() error {
	s.all = slices.DeleteFunc(s.all, func(src *source) bool { return src.group.Deleted() })
	t, err := s.destination.topic()
	if err != nil {
		return err
	}
	return s.join(t)
}

// join makes sure of the group in t, with the filter that it needs now.
func (s *sources) join(t *broker.Topic) error {
	config := broker.GroupConfig{Name: s.groupName(t), AckWait: leaseLength}
	if t.Name() != s.destination.name || t == s.destination.capturer() {
		config.Filter = broker.Filter{s.destination.name}
	}
	group, err := t.CreateGroup(config, broker.Start{})
	if errors.Is(err, broker.ErrGroupExists) {
		err = nil
		if old := group.Config(); !slices.Equal(old.Filter, config.Filter) || old.AckWait != config.AckWait {
			err = group.Update(config)
		}
	}
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(s.all, func(src *source) bool { return src.group == group }) {
		src := &source{group: group, stopWaiting: func() {}}
		src.ready.Store(true)
		s.all = append(s.all, src)
	}
	return nil
}

// groupName adds the destination in a stream of another name, where one group
// may read several subjects.
func (s *sources) groupName(t *broker.Topic) broker.GroupName {
	name := url.PathEscape(s.group)
	if t.Name() != s.destination.name {
		name += "/" + s.destination.name
	}
	return broker.GroupName{Door: groupDoor, Name: name}
}
