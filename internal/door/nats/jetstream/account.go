package jetstream

import (
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/router"
)

type accountInfo struct {
	Memory          uint64        `json:"memory"`
	Storage         uint64        `json:"storage"`
	ReservedMemory  uint64        `json:"reserved_memory"`
	ReservedStorage uint64        `json:"reserved_storage"`
	Streams         int           `json:"streams"`
	Consumers       int           `json:"consumers"`
	Limits          accountLimits `json:"limits"`
	API             struct {
		Level  int    `json:"level"`
		Total  uint64 `json:"total"`
		Errors uint64 `json:"errors"`
	} `json:"api"`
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

// accountInfo counts the streams that a list shows.
func (s *Service) accountInfo(*api.Request) (any, error) {
	const none = api.Unlimited
	info := accountInfo{Limits: accountLimits{none, none, none, none, none, none, none, false}}
	info.API.Level = api.Level
	info.API.Total, info.API.Errors = s.mux.Counts()
	for _, stream := range s.catalog.listed() {
		used, reserved := &info.Storage, &info.ReservedStorage
		if stream.Config.Storage == api.MemoryStorage {
			used, reserved = &info.Memory, &info.ReservedMemory
		}
		*used += stream.Topic.State().Bytes
		*reserved += uint64(max(stream.Config.MaxBytes, 0))
		info.Streams++
		info.Consumers += len(stream.Topic.Groups(api.Door))
	}
	return info, nil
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
