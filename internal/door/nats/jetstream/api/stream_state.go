package api

import (
	"encoding/json"
	"time"

	"example.com/tribus/internal/broker"
)

// StreamState is what a stream holds.
type StreamState struct {
	Messages    uint64            `json:"messages"`
	Bytes       uint64            `json:"bytes"`
	FirstSeq    broker.Seq        `json:"first_seq"`
	FirstTime   time.Time         `json:"first_ts"`
	LastSeq     broker.Seq        `json:"last_seq"`
	LastTime    time.Time         `json:"last_ts"`
	NumSubjects uint64            `json:"num_subjects,omitempty"`
	Subjects    map[string]uint64 `json:"subjects,omitempty"`
	NumDeleted  uint64            `json:"num_deleted,omitempty"`
	Deleted     []broker.Seq      `json:"deleted,omitempty"`
	// Lost is only ever read, from upstream's backups.
	Lost      json.RawMessage `json:"lost,omitempty"`
	Consumers int             `json:"consumer_count"`
}

// StateOf returns a topic's state, without the details of subjects and deleted messages.
func StateOf(t *broker.Topic) StreamState {
	s := t.State()
	state := StreamState{
		Messages: s.Messages, Bytes: s.Bytes, LastSeq: s.Last, LastTime: Time(s.LastTime),
		NumSubjects: s.Subjects, Consumers: len(t.Groups(Door)),
	}
	if s.Last > 0 {
		state.FirstSeq = s.First
	}
	if s.Messages > 0 {
		state.NumDeleted = uint64(s.Last-s.First+1) - s.Messages
		// The rest of the state is of use even if the oldest message cannot be read.
		_ = t.Read(s.First, func(r *broker.Record) bool {
			state.FirstTime = Time(r.Time)
			return false
		})
	}
	return state
}

// Time returns Unix nanoseconds as responses show them. Zero is the zero time.
func Time(unixNanos int64) time.Time {
	if unixNanos == 0 {
		return time.Time{}
	}
	return time.Unix(0, unixNanos).UTC()
}

// UnixNanos is t.UnixNano for a time that a client chose, which may be too far off for that.
func UnixNanos(t time.Time) int64 { return int64(t.Sub(time.Unix(0, 0))) }
