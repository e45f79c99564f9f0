package rocketmq

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf16"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
	"example.com/tribus/binder/metadata"
	"example.com/tribus/internal/rocketmqclient"
)

// A subscription is one bound consumer.
type subscription struct {
	config  binder.ConsumerConfig
	handler binder.Handler
	topic   string
	filter  rocketmqclient.Filter
	// tags is empty unless the filter is by tag.
	tags    []string
	version int64
	// ordered handles one message of each queue at a time.
	ordered bool
	// taking and handling are set before the subscription joins its member.
	taking, handling context.Context
	// slots has an element for each message that is being handled or sent back.
	slots chan struct{}
}

func newSubscription(settings *settings, config binder.ConsumerConfig, handler binder.Handler) (*subscription, error) {
	r := metadata.NewReader(config.Metadata)
	s := &subscription{
		config: config, handler: handler, version: time.Now().UnixMilli(), ordered: config.Ordered || settings.orderly,
		filter: rocketmqclient.Filter{Type: r.Choice("rocketmq-sub-type", "TAG", "SQL92"), Expression: strings.TrimSpace(r.Text("rocketmq-sub-expression"))},
		slots:  make(chan struct{}, running.Concurrency(config)),
	}
	if s.filter.Expression == "" || s.filter.Expression == "*" {
		s.filter = rocketmqclient.Everything
	} else if s.filter.Type == "TAG" {
		for tag := range strings.SplitSeq(s.filter.Expression, "||") {
			if tag = strings.TrimSpace(tag); tag != "" {
				s.tags = append(s.tags, tag)
			}
		}
	}
	var err error
	s.topic, err = settings.topicName(config.Destination)
	return s, cmp.Or(err, r.Err())
}

// wants compares tags by text, as the broker has compared only their hashes.
func (s *subscription) wants(m received) bool {
	return len(s.tags) == 0 || slices.Contains(s.tags, m.properties[propertyTag])
}

func (s *subscription) heartbeat() rocketmqclient.Subscription {
	beat := rocketmqclient.Subscription{Topic: s.topic, Type: s.filter.Type, Expression: s.filter.Expression, Tags: s.tags, Version: s.version}
	for _, tag := range s.tags {
		var hash int32 // Java's String.hashCode
		for _, unit := range utf16.Encode([]rune(tag)) {
			hash = 31*hash + int32(unit)
		}
		beat.TagHashes = append(beat.TagHashes, hash)
	}
	return beat
}

// acquire takes a slot, unless ctx ends or the consumer is closing.
func (s *subscription) acquire(ctx context.Context) bool {
	select {
	case s.slots <- struct{}{}:
		if ctx.Err() == nil && s.taking.Err() == nil {
			return true
		}
		s.release()
	case <-ctx.Done():
	case <-s.taking.Done():
	}
	return false
}

func (s *subscription) release() { <-s.slots }
