package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/subject"
)

// Door names JetStream's groups, and its part of a topic's settings.
const Door = "jetstream"

// stored is what TopicConfig.Door holds for a stream.
type stored struct {
	Config *StreamConfig `json:"jetstream"`
}

// EncodeConfig returns a stream's settings for its TopicConfig.Door.
func EncodeConfig(c *StreamConfig) []byte { return Encode(stored{c}) }

// Declared reports whether JetStream made or adopted a topic. Other topics can be read as streams,
// but are not listed as such.
func Declared(c *broker.TopicConfig) bool { return bytes.HasPrefix(c.Door, []byte(`{"`+Door+`":`)) }

// FindStream returns the topic that a stream name stands for, or nil.
func FindStream(b *broker.Broker, name string) *broker.Topic {
	if t := b.Topic(TopicName(name)); t != nil && ValidName(name) && t.Config().Origin != broker.Internal {
		return t
	}
	return nil
}

// ConfigOf returns a topic's settings as a stream's, with defaults filled in. They are the caller's own.
func ConfigOf(t *broker.Topic) *StreamConfig { return ConfigFrom(t.Config()) }

// ConfigFrom is ConfigOf for a topic's settings at one moment.
func ConfigFrom(c *broker.TopicConfig) *StreamConfig {
	var s stored
	if Declared(c) && json.Unmarshal(c.Door, &s) == nil && s.Config != nil {
		return s.Config
	}
	config := &StreamConfig{
		Name: StreamName(c.Name), Subjects: slices.Clone(c.Subjects), Retention: retentions[c.Retention],
		MaxConsumers: cmp.Or(c.MaxGroups, Unlimited), MaxMsgs: cmp.Or(int64(c.MaxMessages), Unlimited),
		MaxBytes: cmp.Or(int64(c.MaxBytes), Unlimited), MaxAge: c.MaxAge,
		MaxMsgsPerSubject: cmp.Or(int64(c.MaxPerSubject), Unlimited), MaxMsgSize: cmp.Or(int32(c.MaxMessageBytes), Unlimited),
		Discard: DiscardOld, Storage: FileStorage, Replicas: 1, DuplicateWindow: c.DuplicateWindow,
		Compression: NoCompression, Sealed: c.Sealed, Metadata: StoredMetadata(nil, 0),
	}
	if StoresOwnName(c) {
		config.Subjects = []string{c.Name}
	}
	if c.RefuseWhenFull {
		config.Discard, config.DiscardNewPerSubject = DiscardNew, c.RefuseWhenSubjectFull
	}
	if c.Volatile {
		config.Storage = MemoryStorage
	}
	return config
}

var retentions = []Retention{
	broker.UntilLimits: LimitsRetention, broker.UntilAllAck: InterestRetention, broker.UntilOneAcks: WorkQueueRetention,
}

// ForBroker returns the broker's name for a kind of retention.
func (r Retention) ForBroker() broker.Retention {
	return broker.Retention(max(slices.Index(retentions, r), 0))
}

// StoresOwnName reports whether a topic that another door made keeps what NATS clients publish to its
// name without a reply subject.
func StoresOwnName(c *broker.TopicConfig) bool {
	return (c.Origin == broker.FirstUse || c.Origin == broker.Declared) && !Declared(c) && len(c.Subjects) == 0 &&
		subject.IsLiteral(c.Name) && !strings.HasPrefix(c.Name, "$") &&
		!strings.HasPrefix(c.Name, "_INBOX") && !strings.HasPrefix(c.Name, "_STAN.")
}
