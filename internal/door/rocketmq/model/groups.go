package model

import (
	"errors"
	"slices"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// GroupSettings are a consumer group's. They are stored, under the names that admin tools use.
type GroupSettings struct {
	Name             string `json:"groupName"`
	ConsumeEnabled   bool   `json:"consumeEnable"`
	BroadcastEnabled bool   `json:"consumeBroadcastEnable"`
	// Orderly makes pops keep the order of each message group.
	Orderly bool `json:"consumeMessageOrderly"`
	// RetryQueues is how many a new retry topic gets. With none, failed messages are not retried.
	RetryQueues   int         `json:"retryQueueNums"`
	RetryMaxTimes int         `json:"retryMaxTimes"`
	RetryPolicy   RetryPolicy `json:"groupRetryPolicy"`
	// NotifyChanges tells members at once when one joins or leaves.
	NotifyChanges bool `json:"notifyConsumerIdsChangedEnable"`
	// Attributes must be empty, since upstream defines none for a group.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// RetryPolicy is the backoff that gRPC consumers are told to use. Its times are in milliseconds.
type RetryPolicy struct {
	// Type is CUSTOMIZED or EXPONENTIAL. If that part is nil, the delay levels are used.
	Type       string `json:"type"`
	Customized *struct {
		Next []int64 `json:"next"`
	} `json:"customizedRetryPolicy,omitempty"`
	Exponential *struct {
		Initial    int64 `json:"initial"`
		Max        int64 `json:"max"`
		Multiplier int64 `json:"multiplier"`
	} `json:"exponentialRetryPolicy,omitempty"`
}

// DefaultGroup returns the settings of a group that was given none.
func DefaultGroup(name string) GroupSettings {
	return GroupSettings{
		Name: name, ConsumeEnabled: true, BroadcastEnabled: true, NotifyChanges: true,
		RetryQueues: 1, RetryMaxTimes: 16, RetryPolicy: RetryPolicy{Type: "CUSTOMIZED"},
	}
}

// Group returns a group's settings. Any name is a group.
func (m *Model) Group(name string) GroupSettings {
	if settings, found := m.groups.Get(name); found {
		return settings
	}
	return DefaultGroup(name)
}

// MayConsume returns why a group may not read a topic, or nil.
func (g *GroupSettings) MayConsume(t *Topic) error {
	switch {
	case !g.ConsumeEnabled:
		return Refuse(remoting.NoPermission, "consuming is switched off for the group %s", g.Name)
	case t.Perm&PermRead == 0:
		return Refuse(remoting.NoPermission, "the topic %s is closed to reads", t.Name)
	case t.withheld&PermRead != 0:
		return Refuse(remoting.NoPermission, "the broker is closed to reads by its brokerPermission")
	}
	return nil
}

// PutGroup stores a group's settings.
func (m *Model) PutGroup(settings GroupSettings) error {
	if err := CheckGroupName(settings.Name); err != nil {
		return err
	}
	if settings.RetryQueues < 0 || settings.RetryQueues > broker.MaxQueues || settings.RetryMaxTimes < 0 {
		return Refuse(remoting.InvalidParameter, "retryQueueNums is 0 to %d, and retryMaxTimes is not negative", broker.MaxQueues)
	}
	for name := range settings.Attributes {
		return Refuse(remoting.InvalidParameter, "the group attribute %.64q is not supported", name)
	}
	if err := settings.RetryPolicy.check(); err != nil {
		return err
	}
	return m.groups.Put(settings.Name, settings)
}

func (p *RetryPolicy) check() error {
	outside := func(millis int64) bool { return millis < 0 || millis > MaxDelay.Milliseconds() }
	switch c, e := p.Customized, p.Exponential; {
	case p.Type != "CUSTOMIZED" && p.Type != "EXPONENTIAL":
		return Refuse(remoting.InvalidParameter, "the type of a retry policy is CUSTOMIZED or EXPONENTIAL, not %.64q", p.Type)
	case c != nil && (len(c.Next) == 0 || slices.ContainsFunc(c.Next, outside)):
		return Refuse(remoting.InvalidParameter, "customizedRetryPolicy needs a list of delays in milliseconds, each at most a year")
	case e != nil && (outside(e.Initial) || outside(e.Max) || e.Multiplier < 1):
		return Refuse(remoting.InvalidParameter, "exponentialRetryPolicy needs delays in milliseconds, each at most a year, and a multiplier from 1")
	}
	return nil
}

// Groups returns the groups that have settings, members or a place in a topic, in order.
func (m *Model) Groups() []string {
	names := slices.Concat(m.groups.Keys(), m.Consumers.Groups())
	for _, t := range m.Topics() {
		names = append(names, t.Groups()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Groups returns the groups that have a place in the topic, in order.
func (t *Topic) Groups() []string {
	if t.Stored == nil {
		return nil
	}
	names := t.Stored.OffsetGroups(Door)
	for _, g := range t.Stored.Groups(Door) {
		names = append(names, g.Config().Name.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// DeleteGroup removes a group's settings. With forgetPlaces it also removes its place in each topic,
// which then keeps nothing for it.
func (m *Model) DeleteGroup(name string, forgetPlaces bool) error {
	if !forgetPlaces {
		return m.groups.Delete(name)
	}
	for _, t := range m.Topics() {
		var err error
		if slices.Contains(t.Stored.OffsetGroups(Door), name) {
			err = m.deleteOffsets(&t, name)
		}
		if g := t.Stored.Group(GroupName(name)); g != nil && err == nil {
			err = g.Delete()
		}
		if err != nil && !t.Stored.Deleted() && !errors.Is(err, broker.ErrGroupNotFound) {
			return err
		}
	}
	return m.groups.Delete(name)
}
