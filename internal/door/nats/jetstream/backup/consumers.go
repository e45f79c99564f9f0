package backup

import (
	"encoding/json"
	"maps"
	"slices"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
)

// Consumers saves and restores a topic's consumers, as a JSON list of exported.
type Consumers interface {
	Export(t *broker.Topic) ([]byte, error)
	Import(t *broker.Topic, data []byte) error
}

type exported struct {
	Config     json.RawMessage `json:"config"`
	Next       broker.Seq      `json:"next"`
	Unfinished []broker.Seq    `json:"unfinished,omitempty"`
	Deliveries uint64          `json:"deliveries"`
}

// archived is a consumer as an archive has it.
type archived struct {
	Config json.RawMessage `json:"config"`
	State  struct {
		Delivered sequences            `json:"delivered"`
		AckFloor  sequences            `json:"ack_floor"`
		Pending   map[broker.Seq]lease `json:"pending,omitempty"`
	} `json:"state"`
}

type sequences struct {
	Consumer uint64     `json:"consumer_seq"`
	Stream   broker.Seq `json:"stream_seq"`
}

type lease struct {
	Sequence  uint64
	Timestamp int64
}

// exportConsumers returns an entry for each consumer.
func (s *Service) exportConsumers(t *broker.Topic, now int64) ([]entry, error) {
	data, err := s.Consumers.Export(t)
	if err != nil {
		return nil, err
	}
	var all []exported
	if err := json.Unmarshal(data, &all); err != nil {
		return nil, err
	}
	var entries []entry
	for _, c := range all {
		var config struct{ Name string }
		if err := json.Unmarshal(c.Config, &config); err != nil {
			return nil, err
		}
		entries = append(entries, entry{name: []byte(consumerPrefix + config.Name), time: now, body: api.Encode(c.archived(now))})
	}
	return entries, nil
}

// archived numbers the unfinished messages as if they were the latest deliveries.
func (c *exported) archived(now int64) *archived {
	a, unfinished := &archived{Config: c.Config}, uint64(len(c.Unfinished))
	a.State.Delivered = sequences{max(c.Deliveries, unfinished), max(c.Next, 1) - 1}
	a.State.AckFloor, a.State.Pending = a.State.Delivered, map[broker.Seq]lease{}
	if unfinished > 0 {
		a.State.AckFloor = sequences{a.State.Delivered.Consumer - unfinished, slices.Min(c.Unfinished) - 1}
	}
	for i, seq := range c.Unfinished {
		a.State.Pending[seq] = lease{a.State.AckFloor.Consumer + uint64(i) + 1, now}
	}
	return a
}

func (a *archived) exported() exported {
	return exported{a.Config, a.State.Delivered.Stream + 1, slices.Sorted(maps.Keys(a.State.Pending)), a.State.Delivered.Consumer}
}
