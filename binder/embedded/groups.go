package embedded

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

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
	// Consumers come here every second, and in a cluster CreateGroup asks the leader.
	group, err := t.Group(config.Name), broker.ErrGroupExists
	if group == nil {
		group, err = t.CreateGroup(withOrder(config, ordered), broker.Start{})
	}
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

// carryGroups puts all of a destination's groups in t, before anything is
// published there. Their consumers may be away, or not have noticed yet. A
// stream with interest retention would discard the message meanwhile, and one
// that stopped capturing the name would never be looked at.
func (d destination) carryGroups(t *broker.Topic) error {
	if t.Name() == d.name && t.Config().Origin == broker.FirstUse {
		return nil // Every consumer joins this one, and it discards nothing that is new.
	}
	if err := d.broker.Refresh(nil); err != nil { // A consumer may just have joined through another node.
		return err
	}
	for id, ordered := range d.groups() {
		if t.Group(d.groupName(t, id)) != nil {
			continue
		}
		// Too many groups is its owner's limit, which the consumer reports.
		if _, err := d.ensureGroup(t, id, ordered); err != nil && !errors.Is(err, broker.ErrTooManyGroups) {
			return err
		}
	}
	return nil
}
