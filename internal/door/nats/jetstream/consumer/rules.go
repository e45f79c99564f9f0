package consumer

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
	"example.com/tribus/internal/subject"
)

// These are the rules that depend on other consumers. They need the stream's admin mutex held.

// defaultMaxConsumers applies to a stream that sets no limit.
const defaultMaxConsumers = 1000

var (
	errWorkQueueAcks       = api.NewError(400, 10098, "workqueue stream requires explicit ack")
	errWorkQueueUnfiltered = api.NewError(400, 10099, "multiple non-filtered consumers not allowed on workqueue stream")
	errWorkQueueOverlap    = api.NewError(400, 10100, "filtered consumer not unique on workqueue stream")
	errWorkQueueStart      = api.NewError(400, 10101, "consumer must be deliver all on workqueue stream")
)

func (s *Service) checkNew(t *broker.Topic, stream *api.StreamConfig, config *spec.Config) error {
	limit := cmp.Or(max(stream.MaxConsumers, 0), defaultMaxConsumers)
	switch workQueue := stream.Retention == api.WorkQueueRetention; {
	case t.State().Groups >= limit && len(s.registry.of(t)) >= limit:
		return api.ErrTooManyConsumers
	case workQueue && config.AckPolicy != spec.AckExplicit && config.AckPolicy != spec.AckFlowControl:
		return errWorkQueueAcks
	case workQueue && config.DeliverPolicy != spec.DeliverAll:
		return errWorkQueueStart
	case len(config.Name) > api.MaxNameBytes:
		return errNameTooLong
	}
	return cmp.Or(s.checkPartition(t, stream, config), s.checkDeadLetters(t, config))
}

// checkPartition keeps two consumers of a work queue from selecting the same message.
func (s *Service) checkPartition(t *broker.Topic, stream *api.StreamConfig, config *spec.Config) error {
	if stream.Retention != api.WorkQueueRetention {
		return nil
	}
	for _, other := range s.registry.of(t) {
		if other.Consumer == config.Name {
			continue
		}
		if len(config.Filter()) == 0 {
			return errWorkQueueUnfiltered
		}
		if overlap(config.Filter(), other.config.Load().Filter()) {
			return errWorkQueueOverlap
		}
	}
	return nil
}

func overlap(filter, other []string) bool {
	return len(other) == 0 || slices.ContainsFunc(filter, func(a string) bool {
		return slices.ContainsFunc(other, func(b string) bool { return subject.Overlap(a, b) })
	})
}

// checkDeadLetters refuses a dead-letter topic from which letters would come back to the consumer,
// at once or through the dead-letter topics of others. A message that always fails would circle for ever.
func (s *Service) checkDeadLetters(t *broker.Topic, config *spec.Config) error {
	first := config.Metadata[spec.DeadLetterKey]
	seen := map[string]bool{"": true}
	for names := []string{first}; len(names) > 0; names = names[1:] {
		name := names[0]
		if seen[name] {
			continue
		}
		seen[name] = true
		to := cmp.Or(s.broker.TopicCapturing(name), s.broker.Topic(name))
		if to == t && broker.Filter(config.Filter()).Matches([]byte(name)) {
			return spec.ErrRefused.With(fmt.Sprintf("metadata key %q: what is sent to %q would come back to this consumer", spec.DeadLetterKey, first))
		}
		for _, other := range s.registry.of(to) {
			if g := other.group.Config(); (to != t || other.Consumer != config.Name) && g.Filter.Matches([]byte(name)) {
				names = append(names, g.DeadLetterTopic)
			}
		}
	}
	return nil
}
