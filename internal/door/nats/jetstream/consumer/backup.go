package consumer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
)

// saved is one consumer in a backup.
type saved struct {
	Config *spec.Config `json:"config"`
	// Next is where the consumer goes on, and Unfinished the lower sequences that it still needs.
	Next       broker.Seq   `json:"next"`
	Unfinished []broker.Seq `json:"unfinished,omitempty"`
	Deliveries uint64       `json:"deliveries"`
}

// Export returns a topic's consumers, each with its config and what it has left to finish.
func (s *Service) Export(t *broker.Topic) ([]byte, error) {
	defer s.registry.lockAdmin(t)()
	s.broker.Sync()
	all := []saved{}
	for _, c := range s.registry.of(t) {
		start, err := c.group.Position()
		if err != nil {
			return nil, fmt.Errorf("consumer %q: %w", c.Consumer, err)
		}
		one := saved{Config: c.config.Load(), Next: start.Seq, Deliveries: start.Deliveries}
		for seq := range roaring64.Values(start.Earlier) {
			one.Unfinished = append(one.Unfinished, broker.Seq(seq))
		}
		all = append(all, one)
	}
	return api.Encode(all), nil
}

// Import gives a topic the consumers that Export returned for it. What was unacknowledged is
// delivered again, as if for the first time. After an error, the topic may have some of them.
func (s *Service) Import(t *broker.Topic, data []byte) error {
	var all []saved
	if err := json.Unmarshal(data, &all); err != nil {
		return fmt.Errorf("the backup's consumers: %w", err)
	}
	defer s.registry.lockAdmin(t)()
	stream := api.ConfigOf(t)
	for _, one := range all {
		if one.Config == nil || one.Config.Name == "" {
			return errors.New("a consumer in the backup has no name")
		}
		if err := s.restore(t, stream, one); err != nil {
			return fmt.Errorf("consumer %q: %w", one.Config.Name, err)
		}
	}
	return nil
}

// restore checks a saved consumer as it would a client's, since a client sent the backup.
func (s *Service) restore(t *broker.Topic, stream *api.StreamConfig, one saved) error {
	config := one.Config
	// The stream's limits may have come after the consumer, and it may be restored with fewer replicas.
	lenient := *stream
	lenient.ConsumerLimits, config.Replicas = api.ConsumerLimits{}, min(config.Replicas, stream.Replicas)
	lenient.MaxConsumers = math.MaxInt
	if err := cmp.Or(config.FillDefaults(&lenient, 0, false), config.Validate(&lenient, 0), s.checkNew(t, &lenient, config)); err != nil {
		return err
	}
	start := broker.Start{Seq: min(one.Next, maxStart), Earlier: roaring64.New(), Deliveries: min(one.Deliveries, uint64(maxStart))}
	for _, seq := range one.Unfinished {
		if seq > 0 && seq < start.Seq {
			start.Earlier.Add(uint64(seq))
		}
	}
	g, err := t.CreateGroup(config.ForBroker(), start)
	if err == nil {
		s.registry.add(s.newConsumer(g, config)).kick()
	}
	return err
}
