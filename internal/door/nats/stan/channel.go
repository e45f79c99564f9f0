package stan

import (
	"cmp"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
)

// TopicPrefix goes before a channel's name to make its topic's.
const TopicPrefix = "_STAN_"

// nats-streaming-server's limits for a channel.
const (
	defaultMaxMessages = 1_000_000
	defaultMaxBytes    = 1024 * defaultMaxMessages
)

// Limits say how much each channel keeps. Zero is no limit, and nil is the default.
type Limits struct {
	MaxMessages, MaxBytes *uint64
	MaxAge                time.Duration
}

func (l Limits) applyTo(c *broker.TopicConfig) {
	chosen := l.MaxAge > 0
	limit := func(given *uint64, otherwise uint64) uint64 {
		if given == nil {
			return otherwise
		}
		chosen = chosen || *given > 0
		return *given
	}
	c.MaxMessages, c.MaxBytes, c.MaxAge = limit(l.MaxMessages, defaultMaxMessages), limit(l.MaxBytes, defaultMaxBytes), l.MaxAge
	// A limit that the user chose is obeyed exactly. One that they may not know of spares a durable's backlog.
	c.KeepUnconsumed = !chosen
}

// topics finds the topics of channels, on any node.
type topics struct {
	broker *broker.Broker
	limits Limits

	mu        sync.RWMutex
	byChannel map[string]*broker.Topic
}

// known returns the topic that ensure has found for a channel, unless that has been deleted.
func (ts *topics) known(channel []byte) *broker.Topic {
	ts.mu.RLock()
	defer ts.mu.RUnlock()
	if topic := ts.byChannel[string(channel)]; topic != nil && !topic.Deleted() {
		return topic
	}
	return nil
}

// ensure returns the topic of a channel with a valid name. It waits for the disk if that is new.
func (ts *topics) ensure(channel string) (*broker.Topic, error) {
	config := broker.TopicConfig{Name: TopicPrefix + channel, Origin: broker.Channel, Queues: 1}
	ts.limits.applyTo(&config)
	topic, err := ts.broker.CreateTopic(config)
	if topic == nil {
		return nil, cmp.Or(err, broker.ErrTopicNotFound)
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.byChannel[channel] = topic
	return topic, nil
}

type channel struct {
	name  string
	topic *broker.Topic

	mu sync.Mutex // lets one subscription at a time join or leave, and guards feeds
	// feeds holds, by name, the groups that have members.
	feeds map[string]*feed
}

// channel returns the channel with a name, or nil if none has been used.
func (t *tenure) channel(name string) *channel {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.channels[name]
}

// channelOn makes a fresh channel if the last one's topic was deleted through another door.
func (t *tenure) channelOn(name string, topic *broker.Topic) *channel {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.channels[name]
	if c == nil || c.topic.Deleted() {
		c = &channel{name: name, topic: topic, feeds: map[string]*feed{}}
		t.channels[name] = c
	}
	return c
}
