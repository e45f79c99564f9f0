package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"example.com/tribus/internal/message"
)

// AckPolicy says what ends a lease. The values are stored.
type AckPolicy uint8

const (
	// AckEach needs an ack for every message.
	AckEach AckPolicy = iota
	// AckThrough takes an ack to cover all earlier messages too.
	AckThrough
	// AckNone counts a message as done once it is handed out.
	AckNone
)

// DefaultAckWait is the length of a lease if the group gives none.
const DefaultAckWait = 30 * time.Second

// GroupConfig is the settings of a group with leases. It is stored as JSON.
type GroupConfig struct {
	Name   GroupName
	Filter Filter    `json:",omitempty"`
	Acks   AckPolicy `json:",omitempty"`

	// AckWait is the length of a lease. Backoff, if given, replaces it with a length for each attempt,
	// of which the last goes on being used.
	AckWait time.Duration   `json:",omitempty"`
	Backoff []time.Duration `json:",omitempty"`
	// MaxAttempts, unless zero, is how often a message is delivered before the group gives up on it.
	MaxAttempts int `json:",omitempty"`
	// DeadLetterTopic, if given, gets a copy of each message that is given up on or terminated.
	DeadLetterTopic string `json:",omitempty"`
	// MaxInFlight bounds the leases. Zero means the package's MaxInFlight.
	MaxInFlight int `json:",omitempty"`

	// OrderBySubject and OrderByHeader give each message a key. Of the messages that share a key, only
	// the oldest is ever in flight. A message that lacks the header waits for none.
	OrderBySubject bool   `json:",omitempty"`
	OrderByHeader  string `json:",omitempty"`
	// OrderByQueue makes the queue the key of a message that has no other.
	OrderByQueue bool `json:",omitempty"`
	// OrderRocketMQByQueue does so only for the messages of that door, whose producers say their order
	// by their choice of queue.
	OrderRocketMQByQueue bool `json:",omitempty"`
	// OrderInRuns lets one Take hand out a key's oldest message together with those that follow it. If
	// the oldest comes again, so do those after it, even if they were acknowledged.
	OrderInRuns bool `json:",omitempty"`

	// Transient groups do not count for a topic's KeepUnconsumed.
	Transient bool `json:",omitempty"`
	// Volatile groups skip the journal, and are gone after a restart. In a topic where consuming
	// removes messages, a group is journaled all the same.
	Volatile bool `json:",omitempty"`

	// Door is whatever else the group's door wants to find again.
	Door []byte `json:",omitempty"`
}

// Start is where a new group begins. The zero value is the topic's oldest message.
type Start struct {
	// Seq is the lowest sequence from which every message is delivered. It may be in the future.
	Seq Seq
	// Earlier holds lower sequences that are delivered too, whatever the filter. It may be nil.
	Earlier *roaring64.Bitmap
	// Deliveries is how many deliveries to count as made already.
	Deliveries uint64
}

func (c *GroupConfig) ordered() bool {
	return c.OrderBySubject || c.OrderByHeader != "" || c.OrderByQueue || c.OrderRocketMQByQueue
}

func (c *GroupConfig) inFlightLimit() int {
	return min(cmp.Or(c.MaxInFlight, MaxInFlight), MaxInFlight)
}

func (c *GroupConfig) leaseLength(attempt uint32) time.Duration {
	if len(c.Backoff) > 0 {
		return c.Backoff[min(int(attempt), len(c.Backoff))-1]
	}
	return cmp.Or(c.AckWait, DefaultAckWait)
}

// keyOf returns zero for a message that need not wait for any other.
func (c *GroupConfig) keyOf(r *Record) uint64 {
	key, has := r.Subject, true
	if !c.OrderBySubject {
		key, has = r.Get(c.OrderByHeader)
	}
	switch {
	case has:
		return hashKey(key) | 1<<63
	case c.OrderByQueue, c.OrderRocketMQByQueue && r.Dialect == message.RocketMQ:
		return uint64(r.Queue) + 1
	}
	return 0
}

func (c *GroupConfig) validate() error {
	negative := func(d time.Duration) bool { return d < 0 }
	switch {
	case c.AckWait < 0 || c.MaxAttempts < 0 || c.MaxInFlight < 0 || slices.ContainsFunc(c.Backoff, negative):
		return invalid("a limit is negative")
	case c.Acks != AckEach && c.ordered():
		return invalid("order per key needs an ack for each message")
	case c.DeadLetterTopic != "" && c.Acks == AckNone:
		return invalid("a dead-letter topic needs acks")
	case c.DeadLetterTopic != "":
		if err := validateName("dead-letter topic", c.DeadLetterTopic); err != nil {
			return err
		}
	}
	return cmp.Or(validateName("group", c.Name.Name), validatePatterns(c.Filter))
}

// changesTopic reports whether the group's commands can add or remove messages, and so must be journaled.
func (c *GroupConfig) changesTopic(t *TopicConfig) bool {
	return t.Retention != UntilLimits || c.DeadLetterTopic != ""
}
