package jetstream

import (
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/router"
)

// Usage is what the streams take up, and how much the API has been used.
type Usage struct {
	Memory          uint64 `json:"memory"`
	Storage         uint64 `json:"storage"`
	ReservedMemory  uint64 `json:"reserved_memory"`
	ReservedStorage uint64 `json:"reserved_storage"`
	API             struct {
		Level  int    `json:"level"`
		Total  uint64 `json:"total"`
		Errors uint64 `json:"errors"`
	} `json:"api"`
}

// Counts are sums over the streams.
type Counts struct {
	Streams   int    `json:"streams"`
	Consumers int    `json:"consumers"`
	Messages  uint64 `json:"-"` // Account info does not show it.
	// StreamsLed and ConsumersLed are those that this node leads.
	StreamsLed   int `json:"-"`
	ConsumersLed int `json:"-"`
}

type accountInfo struct {
	Usage
	Counts
	Domain string        `json:"domain,omitempty"`
	Limits accountLimits `json:"limits"`
}

type accountLimits struct {
	MaxMemory             int  `json:"max_memory"`
	MaxStorage            int  `json:"max_storage"`
	MaxStreams            int  `json:"max_streams"`
	MaxConsumers          int  `json:"max_consumers"`
	MaxAckPending         int  `json:"max_ack_pending"`
	MemoryMaxStreamBytes  int  `json:"memory_max_stream_bytes"`
	StorageMaxStreamBytes int  `json:"storage_max_stream_bytes"`
	MaxBytesRequired      bool `json:"max_bytes_required"`
}

func (s *Service) accountInfo(*api.Request) (any, error) {
	const none = api.Unlimited
	usage, counts := s.Usage()
	return accountInfo{usage, counts, s.options.Domain, accountLimits{none, none, none, none, none, none, none, false}}, nil
}

// Usage counts the streams that a list shows.
func (s *Service) Usage() (info Usage, counts Counts) {
	info.API.Level = api.Level
	info.API.Total, info.API.Errors = s.mux.Counts()
	for _, stream := range s.catalog.listed() {
		used, reserved := &info.Storage, &info.ReservedStorage
		if stream.Config.Storage == api.MemoryStorage {
			used, reserved = &info.Memory, &info.ReservedMemory
		}
		state := stream.Topic.State()
		*used += state.Bytes
		counts.Messages += state.Messages
		*reserved += uint64(max(stream.Config.MaxBytes, 0))
		consumers := len(stream.Topic.Groups(api.Door))
		counts.Streams++
		counts.Consumers += consumers
		if stream.Topic.Leads() {
			counts.StreamsLed++
			counts.ConsumersLed += consumers
		}
	}
	return info, counts
}

// userInfo tells a client who it is, which the nats CLI asks of any server since 2.10.
func (s *Service) userInfo(p *router.Publisher, m *router.Message) bool {
	type object = map[string]any
	if len(m.Reply) > 0 {
		p.Send(&router.Message{Subject: m.Reply, Body: api.Encode(object{
			"server": object{"name": s.options.ServerName, "ver": wire.Version, "jetstream": true, "time": time.Now().UTC()},
			"data":   object{"user": "", "account": api.Account, "account_name": api.Account},
		})})
	}
	return true
}
