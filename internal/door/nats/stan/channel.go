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

type channel struct {
	name  string
	topic *broker.Topic

	mu sync.Mutex // lets one subscription at a time join or leave, and guards feeds
	// feeds holds, by name, the groups that have members.
	feeds map[string]*feed
}

// channel returns the channel with a name, or nil if none has been used.
func (s *Server) channel(name []byte) *channel {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.channels[string(name)]
}

// ensureChannel returns the channel with a valid name. It waits for the disk if that is new.
func (s *Server) ensureChannel(name string) (*channel, error) {
	config := broker.TopicConfig{Name: TopicPrefix + name, Origin: broker.Channel, Queues: 1}
	s.options.Limits.applyTo(&config)
	topic, err := s.options.Broker.CreateTopic(config)
	if topic == nil {
		return nil, cmp.Or(err, broker.ErrTopicNotFound)
	}
	return s.channelOn(name, topic), nil
}

// channelOn makes a fresh channel if the last one's topic was deleted through another door.
func (s *Server) channelOn(name string, topic *broker.Topic) *channel {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.channels[name]
	if c == nil || c.topic.Deleted() {
		c = &channel{name: name, topic: topic, feeds: map[string]*feed{}}
		s.channels[name] = c
	}
	return c
}
