package embedded

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"example.com/tribus/binder/internal/fields"
	"example.com/tribus/internal/broker"
)

// groupDoor keeps the groups of binders apart from those of other doors.
const groupDoor = "binder"

// A groupID is a group's name, escaped so that it has no slash.
type groupID string

func newGroupID(group string) groupID { return groupID(url.PathEscape(group)) }

// groupName adds the destination in a stream of another name, where one group
// may read several subjects.
func (d destination) groupName(t *broker.Topic, id groupID) broker.GroupName {
	name := string(id)
	if t.Name() != d.name {
		name += "/" + d.name
	}
	return broker.GroupName{Door: groupDoor, Name: name}
}

// groups returns the groups that read the destination, in any topic, and whether
// each is ordered.
func (d destination) groups() map[groupID]bool {
	ordered := make(map[groupID]bool)
	for _, t := range d.broker.Topics() {
		for _, g := range t.Groups(groupDoor) {
			if id, name, _ := strings.Cut(g.Config().Name.Name, "/"); cmp.Or(name, t.Name()) == d.name {
				ordered[groupID(id)] = isOrdered(g)
			}
		}
	}
	return ordered
}

func isOrdered(g *broker.Group) bool { return g.Config().OrderByHeader != "" }

func withOrder(config broker.GroupConfig, ordered bool) broker.GroupConfig {
	config.OrderByHeader, config.OrderRocketMQByQueue = "", ordered
	if ordered {
		config.OrderByHeader = fields.Key
	}
	return config
}

// ensureGroup makes sure of a group in t, with the filter that it needs now. One
// that exists keeps its order, or consumers that disagree would keep changing it.
func (d destination) ensureGroup(t *broker.Topic, id groupID, ordered bool) (*broker.Group, error) {
	config := broker.GroupConfig{Name: d.groupName(t, id), AckWait: leaseLength}
	if t.Name() != d.name || t == d.capturer() {
		config.Filter = broker.Filter{d.name}
	}
	group, err := t.CreateGroup(withOrder(config, ordered), broker.Start{})
	if errors.Is(err, broker.ErrGroupExists) {
		err = nil
		if old := group.Config(); !slices.Equal(old.Filter, config.Filter) || old.AckWait != config.AckWait {
			err = group.Update(withOrder(config, isOrdered(group)))
		}
	}
	return group, err
}

func setOrder(g *broker.Group, ordered bool) error {
	if isOrdered(g) == ordered {
		return nil
	}
	return g.Update(withOrder(*g.Config(), ordered))
}

// carried counts the groups that producers have put in a topic, which tells
// consumers to look for theirs. It is the process's, since binders share brokers.
var carried atomic.Uint64

// carryGroups puts all of a destination's groups in t, before anything is
// published there. Their consumers may be away, or not have noticed yet. A
// stream with interest retention would discard the message meanwhile, and one
// that stopped capturing the name would never be looked at.
func (d destination) carryGroups(t *broker.Topic) error {
	if t.Name() == d.name && t.Config().Origin == broker.FirstUse {
		return nil // Every consumer joins this one, and it discards nothing that is new.
	}
	for id, ordered := range d.groups() {
		if t.Group(d.groupName(t, id)) != nil {
			continue
		}
		switch _, err := d.ensureGroup(t, id, ordered); {
		case err == nil:
			carried.Add(1)
		case !errors.Is(err, broker.ErrTooManyGroups): // That is its owner's limit, which the consumer reports.
			return err
		}
	}
	return nil
}
