package api

import (
	"errors"
	"time"
)

// Unlimited is a limit that does not apply.
const Unlimited = -1

// StreamConfig is a stream's settings, as clients send and see them.
type StreamConfig struct {
	Name              string        `json:"name"`
	Description       string        `json:"description,omitempty"`
	Subjects          []string      `json:"subjects,omitempty"`
	Retention         Retention     `json:"retention"`
	MaxConsumers      int           `json:"max_consumers"`
	MaxMsgs           int64         `json:"max_msgs"`
	MaxBytes          int64         `json:"max_bytes"`
	MaxAge            time.Duration `json:"max_age"`
	MaxMsgsPerSubject int64         `json:"max_msgs_per_subject"`
	MaxMsgSize        int32         `json:"max_msg_size,omitempty"`
	Discard           Discard       `json:"discard"`
	Storage           Storage       `json:"storage"`
	Replicas          int           `json:"num_replicas"`
	NoAck             bool          `json:"no_ack,omitempty"`
	DuplicateWindow   time.Duration `json:"duplicate_window,omitempty"`
	Placement         *Placement    `json:"placement,omitempty"`
	Mirror            *Source       `json:"mirror,omitempty"`
	Sources           []*Source     `json:"sources,omitempty"`
	Compression       Compression   `json:"compression"`
	FirstSeq          uint64        `json:"first_seq,omitempty"`
	SubjectTransform  *Transform    `json:"subject_transform,omitempty"`
	Republish         *Republish    `json:"republish,omitempty"`

	AllowDirect          bool              `json:"allow_direct"`
	MirrorDirect         bool              `json:"mirror_direct"`
	DiscardNewPerSubject bool              `json:"discard_new_per_subject,omitempty"`
	Sealed               bool              `json:"sealed"`
	DenyDelete           bool              `json:"deny_delete"`
	DenyPurge            bool              `json:"deny_purge"`
	AllowRollup          bool              `json:"allow_rollup_hdrs"`
	ConsumerLimits       ConsumerLimits    `json:"consumer_limits"`
	AllowMsgTTL          bool              `json:"allow_msg_ttl"`
	DeleteMarkerTTL      time.Duration     `json:"subject_delete_marker_ttl,omitempty"`
	AllowCounter         bool              `json:"allow_msg_counter,omitempty"`
	AllowAtomic          bool              `json:"allow_atomic,omitempty"`
	AllowSchedules       bool              `json:"allow_msg_schedules,omitempty"`
	PersistMode          PersistMode       `json:"persist_mode,omitempty"`
	AllowBatched         bool              `json:"allow_batched,omitempty"`
	Metadata             map[string]string `json:"metadata,omitempty"`
}

// ConsumerLimits are the defaults and bounds of a stream's consumers. Zero is none.
type ConsumerLimits struct {
	InactiveThreshold time.Duration `json:"inactive_threshold,omitempty"`
	MaxAckPending     int           `json:"max_ack_pending,omitempty"`
}

// Placement says where in a cluster a stream should live. A single node ignores it.
type Placement struct {
	Cluster   string   `json:"cluster,omitempty"`
	Tags      []string `json:"tags,omitempty"`
	Preferred string   `json:"preferred,omitempty"`
}

// Source is a stream whose messages another copies.
type Source struct {
	Name          string          `json:"name"`
	StartSeq      uint64          `json:"opt_start_seq,omitempty"`
	StartTime     *time.Time      `json:"opt_start_time,omitempty"`
	FilterSubject string          `json:"filter_subject,omitempty"`
	Transforms    []Transform     `json:"subject_transforms,omitempty"`
	External      *External       `json:"external,omitempty"`
	Consumer      *SourceConsumer `json:"consumer,omitempty"`
}

// SourceConsumer names a consumer of the origin, which says what is copied and is acknowledged as it is.
type SourceConsumer struct {
	Name           string `json:"name,omitempty"`
	DeliverSubject string `json:"deliver_subject,omitempty"`
}

// External says how to reach the JetStream that has an origin.
type External struct {
	APIPrefix     string `json:"api"`
	DeliverPrefix string `json:"deliver"`
}

// In reports whether the origin is a stream of the server that has a domain, which may be empty.
func (s *Source) In(domain string) bool {
	return s.External == nil || domain != "" && s.External.APIPrefix == "$JS."+domain+".API"
}

// Transform renames the subjects that match a pattern.
type Transform struct {
	Source      string `json:"src"`
	Destination string `json:"dest"`
}

// Republish sends stored messages on to core subscribers.
type Republish struct {
	Source      string `json:"src,omitempty"`
	Destination string `json:"dest"`
	HeadersOnly bool   `json:"headers_only,omitempty"`
}

type (
	// Retention says whether consuming a message removes it.
	Retention string
	// Discard says which message gives way in a full stream.
	Discard string
	// Storage says whether a stream outlives the server.
	Storage string
	// Compression is how upstream packs a stream's files.
	Compression string
	// PersistMode says whether upstream may acknowledge before it writes.
	PersistMode string
)

// The values of those settings.
const (
	LimitsRetention    Retention   = "limits"
	InterestRetention  Retention   = "interest"
	WorkQueueRetention Retention   = "workqueue"
	DiscardOld         Discard     = "old"
	DiscardNew         Discard     = "new"
	FileStorage        Storage     = "file"
	MemoryStorage      Storage     = "memory"
	NoCompression      Compression = "none"
	S2Compression      Compression = "s2"
	DefaultPersist     PersistMode = ""
	AsyncPersist       PersistMode = "async"
)

// UnmarshalJSON refuses an unknown value.
func (r *Retention) UnmarshalJSON(data []byte) error {
	return DecodeChoice(data, r, LimitsRetention, InterestRetention, WorkQueueRetention)
}

// UnmarshalJSON refuses an unknown value.
func (d *Discard) UnmarshalJSON(data []byte) error {
	return DecodeChoice(data, d, DiscardOld, DiscardNew)
}

// UnmarshalJSON refuses an unknown value.
func (s *Storage) UnmarshalJSON(data []byte) error {
	return DecodeChoice(data, s, FileStorage, MemoryStorage)
}

// UnmarshalJSON refuses an unknown value.
func (c *Compression) UnmarshalJSON(data []byte) error {
	if DecodeChoice(data, c, NoCompression, S2Compression) != nil {
		return errors.New("unknown compression algorithm")
	}
	return nil
}

// UnmarshalJSON refuses an unknown value.
func (p *PersistMode) UnmarshalJSON(data []byte) error {
	if string(data) == `"default"` {
		data = []byte(`""`)
	}
	return DecodeChoice(data, p, DefaultPersist, AsyncPersist)
}
