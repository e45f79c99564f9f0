package model

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Perm says what may be done with a topic.
type Perm int

// The bits of a Perm.
const (
	// PermInherit lets producers make new topics from this one.
	PermInherit Perm = 1 << iota
	PermWrite
	PermRead

	permReadWrite = PermRead | PermWrite
)

// templateQueues is the most that a send can give the topic it makes.
const templateQueues = 8

// TopicSettings is what RocketMQ knows of a topic and the broker does not. It is stored.
type TopicSettings struct {
	// ReadQueues, unless zero, differs from the number that take messages, as it does while some drain.
	ReadQueues int `json:",omitempty"`
	Perm       Perm
	Order      bool              `json:",omitempty"`
	SysFlag    int               `json:",omitempty"`
	FilterType string            `json:",omitempty"`
	Attributes map[string]string `json:",omitempty"`
	// Created ties the settings to one topic, since another door may delete it and make a new one.
	Created int64
}

// Topic is a topic as it was at one moment. Its ReadQueues is never zero.
type Topic struct {
	Name string
	// Stored is nil for a topic that clients take for granted and that nothing was sent to. It reads as
	// empty, so that a group costs no topic until a message fails.
	Stored      *broker.Topic
	WriteQueues int
	TopicSettings
	// withheld is what the broker as a whole does not allow.
	withheld Perm
}

// Allowed returns what both the topic and the broker allow. Routes show this.
func (t *Topic) Allowed() Perm { return t.Perm &^ t.withheld }

// Topic returns the topic with a name, if RocketMQ's clients can see one. It creates nothing.
func (m *Model) Topic(name string) (Topic, error) {
	t := Topic{Name: name, WriteQueues: 1, TopicSettings: TopicSettings{Perm: permReadWrite}, withheld: permReadWrite &^ m.Permission()}
	_, isRetry := GroupOfRetryTopic(name)
	switch stored := m.Broker.Topic(name); {
	case name == TemplateTopic:
		t.WriteQueues, t.Perm = templateQueues, t.Perm|PermInherit
	case stored != nil && isVisible(stored):
		t.Stored, t.WriteQueues = stored, stored.Config().Queues
		if settings, found := m.topics.Get(name); found && settings.Created == stored.Created() {
			t.TopicSettings = settings
		}
	case isRetry, slices.Contains(m.presumed, name):
	default:
		return Topic{}, Refuse(remoting.TopicNotExist, "the topic %.255q does not exist", name)
	}
	t.ReadQueues = cmp.Or(t.ReadQueues, t.WriteQueues)
	return t, nil
}

// isVisible is false for a topic that belongs to another door alone, or whose name fits no message.
func isVisible(t *broker.Topic) bool {
	c := t.Config()
	return (c.Origin == broker.Declared || c.Origin == broker.FirstUse) && len(c.Name) <= maxTopicBytes(c.Name)
}

// Topics returns the stored topics, in order of name.
func (m *Model) Topics() (topics []Topic) {
	for _, stored := range m.Broker.Topics() {
		if t, _ := m.Topic(stored.Name()); t.Stored != nil {
			topics = append(topics, t)
		}
	}
	return topics
}

// Catalog returns the topics that tools and other NameServers should know of, in order of name: the
// stored ones, those that clients take for granted, and the retry topic of each group.
func (m *Model) Catalog() []Topic {
	topics := m.Topics()
	names := slices.Clone(m.presumed)
	for _, group := range m.Groups() {
		names = append(names, RetryTopic(group))
	}
	for _, name := range names {
		if t, err := m.Topic(name); err == nil {
			topics = append(topics, t)
		}
	}
	slices.SortFunc(topics, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(topics, func(a, b Topic) bool { return a.Name == b.Name })
}

// EnsureTopic returns a stored topic, and makes it with that many queues if need be. Zero means the default.
func (m *Model) EnsureTopic(name string, queues int) (Topic, error) {
	t, _ := m.Topic(name)
	if t.Stored != nil {
		return t, nil
	}
	if name == TemplateTopic {
		return t, Refuse(remoting.NoPermission, "%s is a template for routes, and cannot be used or changed", TemplateTopic)
	}
	if err := CheckTopicName(name); err != nil {
		return t, err
	}
	if _, err := m.Broker.EnsureTopic(name, queues); err != nil {
		return t, err
	}
	if t, _ = m.Topic(name); t.Stored == nil {
		return t, Refuse(remoting.NoPermission, "the topic name %s is reserved", name)
	}
	return t, nil
}

// Destination returns the stored topic for a send, which makes it if need be. queues is what the
// producer would like a new topic to have, or zero.
func (m *Model) Destination(name string, queues int) (Topic, error) {
	t, err := m.Topic(name)
	switch {
	case m.Permission()&PermWrite == 0:
		err = Refuse(remoting.NoPermission, "the broker %s is closed to writes by its brokerPermission", m.BrokerName)
	case t.Stored != nil:
	case err == nil, isGroupTopic(name):
		// Clients may already hold the route with one queue.
		t, err = m.EnsureTopic(name, 1)
	default:
		t, err = m.EnsureTopic(name, min(max(queues, 0), templateQueues))
	}
	if err == nil && t.Perm&PermWrite == 0 {
		err = Refuse(remoting.NoPermission, "the topic %s is closed to writes", name)
	}
	return t, err
}

// WriteQueue returns the queue for a producer's choice, where a negative one means any. It wraps one
// that the topic lacks, which comes from the template's route, so messages sent to one queue still share one.
func (t *Topic) WriteQueue(requested int) broker.Queue {
	if requested < 0 {
		return broker.Queue(rand.IntN(t.WriteQueues))
	}
	return broker.Queue(requested % t.WriteQueues)
}

// PutTopic makes or changes a topic. Queues that it takes away keep their messages.
func (m *Model) PutTopic(name string, writeQueues int, settings TopicSettings) error {
	if min(writeQueues, settings.ReadQueues) < 1 || max(writeQueues, settings.ReadQueues) > broker.MaxQueues {
		return Refuse(remoting.InvalidParameter, "a topic has 1 to %d queues for reading and for writing", broker.MaxQueues)
	}
	if settings.Perm&^(permReadWrite|PermInherit) != 0 {
		return Refuse(remoting.InvalidParameter, "a topic's perm is 0 to 7, not %d", settings.Perm)
	}
	t, err := m.EnsureTopic(name, writeQueues)
	if err != nil {
		return err
	}
	if t.WriteQueues != writeQueues {
		if err := m.Broker.UpdateTopic(t.Stored, func(c *broker.TopicConfig) error { c.Queues = writeQueues; return nil }); err != nil {
			return err
		}
	}
	if had := min(t.ReadQueues, t.WriteQueues); max(settings.ReadQueues, writeQueues) > had {
		t.ReadQueues, t.WriteQueues = settings.ReadQueues, writeQueues
		if err := m.placeGroupsFrom(&t, had); err != nil {
			return err
		}
	}
	if settings.Created = t.Stored.Created(); settings.ReadQueues == writeQueues {
		settings.ReadQueues = 0
	}
	return m.topics.Put(name, settings)
}

// MaxRetention is the longest that a topic can be told to keep its messages.
const MaxRetention = time.Duration(math.MaxInt64)

// Retention returns the age at which the topic's messages are removed, consumed or not. Zero means that
// nobody has chosen one.
func (t *Topic) Retention() time.Duration {
	if t.Stored == nil || t.Stored.Config().KeepUnconsumed {
		return 0
	}
	return t.Stored.Config().MaxAge
}

// CheckOwnsRetention refuses a topic whose limits were chosen through another door.
func (t *Topic) CheckOwnsRetention() error {
	if t.Stored != nil && t.Stored.Config().Origin != broker.FirstUse {
		return Refuse(remoting.NoPermission, "the topic %s was declared through another door, and its retention is set there", t.Name)
	}
	return nil
}

// SetRetention changes what Retention returns for a stored topic. It takes effect at once.
func (m *Model) SetRetention(t *Topic, age time.Duration) error {
	return m.Broker.UpdateTopic(t.Stored, func(c *broker.TopicConfig) error {
		c.MaxAge, c.KeepUnconsumed = cmp.Or(age, broker.DefaultMaxAge), age == 0
		return t.CheckOwnsRetention()
	})
}

// DeleteTopic removes a topic with all that it holds. There need not be one.
func (m *Model) DeleteTopic(name string) error {
	if t, _ := m.Topic(name); t.Stored != nil {
		if err := m.Broker.DeleteTopic(t.Stored); err != nil && !t.Stored.Deleted() {
			return err
		}
	}
	return m.topics.Delete(name)
}
