package settings

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/header"
)

// Topic returns the settings of the topic that holds a stream with a completed config.
func Topic(c *api.StreamConfig) broker.TopicConfig {
	t := broker.TopicConfig{
		Name: api.TopicName(c.Name), Origin: broker.Declared, Subjects: c.Subjects, Queues: 1,
		Volatile: c.Storage == api.MemoryStorage, Retention: c.Retention.ForBroker(), FirstSeq: broker.Seq(c.FirstSeq),

		MaxAge: c.MaxAge, MaxMessages: uint64(max(c.MaxMsgs, 0)), MaxBytes: uint64(max(c.MaxBytes, 0)),
		MaxPerSubject: uint64(max(c.MaxMsgsPerSubject, 0)), MaxMessageBytes: int(max(c.MaxMsgSize, 0)),
		MaxGroups:      max(c.MaxConsumers, 0),
		RefuseWhenFull: c.Discard == api.DiscardNew, RefuseWhenSubjectFull: c.DiscardNewPerSubject, Sealed: c.Sealed,
		Mirror: c.Mirror != nil,

		DuplicateWindow: c.DuplicateWindow, Announce: c.Republish != nil, Door: api.EncodeConfig(c),
	}
	if ttl := c.DeleteMarkerTTL.Truncate(time.Second); ttl > 0 {
		block := header.New(nil).Add(header.MarkerReason, "MaxAge").Add(header.TTL, ttl.String()).Add(header.Rollup, "sub")
		t.ExpiryMarker = &broker.ExpiryMarker{Header: block.End(), Name: header.MarkerReason, TTL: ttl}
		t.ExpiryMarker.Tombstones = map[string]string{"KV-Operation": "PURGE"}
	}
	return t
}
