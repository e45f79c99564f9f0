package monitor

import (
	"fmt"
	"math"

	"example.com/tribus/internal/door/nats/jetstream"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
	"example.com/tribus/internal/door/nats/wire"
)

type jsz struct {
	stamp
	jetStreamStats
	Config          jetStreamConfig    `json:"config"`
	Streams         int                `json:"streams"`
	StreamsLeader   int                `json:"streams_leader,omitempty"`
	Consumers       int                `json:"consumers"`
	ConsumersLeader int                `json:"consumers_leader,omitempty"`
	Messages        uint64             `json:"messages"`
	Bytes           uint64             `json:"bytes"`
	Meta            *nodes.Meta        `json:"meta_cluster,omitempty"`
	Details         []jetStreamAccount `json:"account_details,omitempty"`
	Total           int                `json:"total"`
}

type jetStreamStats struct {
	jetstream.Usage
	Accounts int `json:"accounts"`
	HAAssets int `json:"ha_assets"`
}

type jetStreamConfig struct {
	MaxMemory  int  `json:"max_memory"`
	MaxStorage int  `json:"max_storage"`
	SyncAlways bool `json:"sync_always"`
	Strict     bool `json:"strict"`
}

// jetStreamSettings never vary: the only bound on storage is the disk's.
var jetStreamSettings = jetStreamConfig{MaxMemory: api.Unlimited, MaxStorage: api.Unlimited, SyncAlways: true, Strict: true}

type jetStreamAccount struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	jetStreamStats
	Streams []jetstream.StreamReport `json:"stream_detail,omitempty"`
}

type jetStreamVarz struct {
	Config jetStreamConfig `json:"config,omitzero"`
	Stats  jetStreamStats  `json:"stats,omitzero"`
}

func (m *Monitor) jetStreamVarz() jetStreamVarz {
	if m.options.JetStream == nil {
		return jetStreamVarz{}
	}
	usage, _ := m.options.JetStream.Usage()
	return jetStreamVarz{jetStreamSettings, jetStreamStats{Usage: usage, Accounts: 1}}
}

func (m *Monitor) jsz(q *query) (any, error) {
	q.flag("direct-consumers") // The server has no consumers of its own to show.
	onlyMetaLeader, onlyLed := q.flag("leader-only"), q.flag("stream-leader-only")
	consumers, configs, raft, page := q.flag("consumers"), q.flag("config"), q.flag("raft"), q.page()
	streams := q.flag("streams") || consumers
	accounts := q.flag("accounts") || streams
	service := m.options.JetStream
	if service == nil {
		return struct {
			stamp
			Disabled bool `json:"disabled"`
		}{m.stamp(), true}, nil
	}

	if onlyMetaLeader && !service.LeadsMeta() {
		return jsz{stamp: m.stamp()}, nil
	}
	usage, counts := service.Usage()
	answer := jsz{
		stamp: m.stamp(), jetStreamStats: jetStreamStats{Usage: usage, Accounts: 1}, Config: jetStreamSettings, Total: 1, Meta: service.Meta(),
		Streams: counts.Streams, Consumers: counts.Consumers, Messages: counts.Messages, Bytes: usage.Memory + usage.Storage,
	}
	if raft {
		answer.StreamsLeader, answer.ConsumersLeader = counts.StreamsLed, counts.ConsumersLed
	}
	if named := q.Get("acc"); named != wire.GlobalAccount && (named != "" || !accounts || page.Offset > 0) {
		return answer, nil
	}

	// For an account, upstream puts its limits in these two, and this is its "none".
	usage.ReservedMemory, usage.ReservedStorage = math.MaxUint64, math.MaxUint64
	account := jetStreamAccount{Name: wire.GlobalAccount, ID: wire.GlobalAccount, jetStreamStats: jetStreamStats{Usage: usage}}
	if streams {
		var err error
		if account.Streams, err = service.Report(onlyLed, consumers, configs); err != nil {
			return nil, fmt.Errorf("%w: %w", errServer, err)
		}
	}
	answer.Details = []jetStreamAccount{account}
	return answer, nil
}
