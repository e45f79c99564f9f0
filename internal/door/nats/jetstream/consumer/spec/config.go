// Package spec is a JetStream consumer's config: its JSON, its defaults, and the rules for making and
// changing one. The rules run in nats-server's order, so a config with two faults gets the same error.
package spec

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
)

// Config is a consumer's settings, as clients send and see them.
type Config struct {
	Durable        string          `json:"durable_name,omitempty"`
	Name           string          `json:"name,omitempty"`
	Description    string          `json:"description,omitempty"`
	DeliverPolicy  DeliverPolicy   `json:"deliver_policy"`
	StartSeq       uint64          `json:"opt_start_seq,omitempty"`
	StartTime      *time.Time      `json:"opt_start_time,omitempty"`
	AckPolicy      AckPolicy       `json:"ack_policy"`
	AckWait        time.Duration   `json:"ack_wait,omitempty"`
	MaxDeliver     int             `json:"max_deliver,omitempty"`
	Backoff        []time.Duration `json:"backoff,omitempty"`
	FilterSubject  string          `json:"filter_subject,omitempty"`
	FilterSubjects []string        `json:"filter_subjects,omitempty"`
	ReplayPolicy   ReplayPolicy    `json:"replay_policy"`
	BitsPerSecond  uint64          `json:"rate_limit_bps,omitempty"`
	SampleFreq     string          `json:"sample_freq,omitempty"`
	MaxWaiting     int             `json:"max_waiting,omitempty"`
	MaxAckPending  int             `json:"max_ack_pending,omitempty"`
	FlowControl    bool            `json:"flow_control,omitempty"`
	HeadersOnly    bool            `json:"headers_only,omitempty"`

	MaxPullBatch   int           `json:"max_batch,omitempty"`
	MaxPullExpires time.Duration `json:"max_expires,omitempty"`
	MaxPullBytes   int           `json:"max_bytes,omitempty"`

	DeliverSubject string        `json:"deliver_subject,omitempty"`
	DeliverGroup   string        `json:"deliver_group,omitempty"`
	Heartbeat      time.Duration `json:"idle_heartbeat,omitempty"`

	InactiveThreshold time.Duration `json:"inactive_threshold,omitempty"`
	Replicas          int           `json:"num_replicas"`
	MemoryStorage     bool          `json:"mem_storage,omitempty"`

	// These are read only so that they can be refused by name.
	Direct   bool `json:"direct,omitempty"`
	Sourcing bool `json:"sourcing,omitempty"`

	Metadata   map[string]string `json:"metadata,omitempty"`
	PauseUntil *time.Time        `json:"pause_until,omitempty"`

	PriorityGroups []string       `json:"priority_groups,omitempty"`
	PriorityPolicy PriorityPolicy `json:"priority_policy,omitempty"`
	PinTimeout     time.Duration  `json:"priority_timeout,omitempty"`
}

// IsPush reports whether messages are sent unasked.
func (c *Config) IsPush() bool { return c.DeliverSubject != "" }

// Filter returns the patterns that select the consumer's messages. None selects all.
func (c *Config) Filter() []string {
	if c.FilterSubject != "" {
		return []string{c.FilterSubject}
	}
	return c.FilterSubjects
}

// PausedUntil returns the end of the pause, which is in the past if there is none.
func (c *Config) PausedUntil() time.Time {
	if c.PauseUntil == nil {
		return time.Time{}
	}
	return *c.PauseUntil
}

// SamplePercent returns how many acks in a hundred are reported as metrics.
func (c *Config) SamplePercent() (int, error) {
	if c.SampleFreq == "" {
		return 0, nil
	}
	percent, err := strconv.Atoi(strings.TrimSuffix(c.SampleFreq, "%"))
	if percent < 0 {
		return 0, fmt.Errorf("%q is negative", c.SampleFreq)
	}
	return percent, err
}

// Equal reports whether two configs say the same.
func (c *Config) Equal(other *Config) bool { return bytes.Equal(api.Encode(c), api.Encode(other)) }

// StampLevel records in the metadata which API level the config needs.
func (c *Config) StampLevel() {
	level := 0
	if c.AckPolicy == AckFlowControl {
		level = 4
	} else if !c.PausedUntil().IsZero() || c.PriorityPolicy != NoPriority {
		level = 1
	}
	c.Metadata = api.StoredMetadata(c.Metadata, level)
}
