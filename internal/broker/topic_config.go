package broker

import (
	"cmp"
	"time"
	"unicode/utf8"

	"example.com/tribus/internal/subject"
)

// Origin says how a topic came to be. The values are stored.
type Origin uint8

const (
	// Declared topics were asked for by name, with their settings.
	Declared Origin = iota
	// FirstUse topics were made because someone published or subscribed to their name.
	FirstUse
	// Channel topics are NATS Streaming's.
	Channel
	// Internal topics hold a door's own state, and no door shows them.
	Internal
)

// Retention says whether consuming a message removes it. The values are stored.
type Retention uint8

const (
	// UntilLimits keeps messages until a limit removes them.
	UntilLimits Retention = iota
	// UntilAllAck removes a message when no group with leases is left that needs it.
	UntilAllAck
	// UntilOneAcks removes a message when any group with leases acknowledges it.
	UntilOneAcks
)

// What a topic made on first use gets.
const (
	DefaultQueues          = 4
	DefaultMaxAge          = 72 * time.Hour
	DefaultDuplicateWindow = 2 * time.Minute
)

// TopicConfig is a topic's settings. It is stored as JSON. A limit of zero is no limit.
type TopicConfig struct {
	Name   string
	Origin Origin
	// Subjects are the patterns that the topic captures. No two topics' patterns overlap.
	Subjects []string `json:",omitempty"`
	Queues   int
	// Volatile topics skip the journal, and are gone after a restart. This cannot be changed.
	Volatile  bool      `json:",omitempty"`
	Retention Retention `json:",omitempty"`
	// FirstSeq, unless zero, is the sequence of the first message. It counts only when the topic is made.
	FirstSeq Seq `json:",omitempty"`

	MaxAge        time.Duration `json:",omitempty"`
	MaxMessages   uint64        `json:",omitempty"`
	MaxBytes      uint64        `json:",omitempty"`
	MaxPerSubject uint64        `json:",omitempty"`
	// MaxMessageBytes bounds header and body together.
	MaxMessageBytes int `json:",omitempty"`
	MaxGroups       int `json:",omitempty"`
	// KeepUnconsumed lets MaxAge, MaxMessages and MaxBytes remove nothing that a lasting group has yet
	// to consume. It is for limits that are defaults, and not a user's own.
	KeepUnconsumed bool `json:",omitempty"`
	// RefuseWhenFull refuses a new message at MaxMessages or MaxBytes, instead of removing the oldest.
	// RefuseWhenSubjectFull does the same for MaxPerSubject.
	RefuseWhenFull        bool `json:",omitempty"`
	RefuseWhenSubjectFull bool `json:",omitempty"`
	// Sealed topics take no more messages.
	Sealed bool `json:",omitempty"`
	// Mirror topics take only messages that bring their sequence.
	Mirror bool `json:",omitempty"`

	// DuplicateWindow is how long a message id is remembered.
	DuplicateWindow time.Duration `json:",omitempty"`
	ExpiryMarker    *ExpiryMarker `json:",omitempty"`
	// Announce passes every new message to Listener.Stored.
	Announce bool `json:",omitempty"`

	// Door is whatever else the door that set the topic up wants to find again.
	Door []byte `json:",omitempty"`
}

// ExpiryMarker is an empty message that is stored on a subject when its last message expires.
type ExpiryMarker struct {
	// Header is a NATS header block. A message with a header called Name leaves no marker itself.
	Header []byte
	Name   string
	TTL    time.Duration
	// Tombstones are headers, by name and value, with which a message leaves no marker either.
	Tombstones map[string]string `json:",omitempty"`
}

func firstUseConfig(name string, queues int) TopicConfig {
	return TopicConfig{
		Name: name, Origin: FirstUse, Queues: cmp.Or(queues, DefaultQueues),
		MaxAge: DefaultMaxAge, KeepUnconsumed: true, DuplicateWindow: DefaultDuplicateWindow,
	}
}

func (c *TopicConfig) validate() error {
	if c.Queues < 1 || c.Queues > MaxQueues {
		return invalid("a topic has 1 to %d queues, not %d", MaxQueues, c.Queues)
	}
	if c.MaxAge < 0 || c.DuplicateWindow < 0 || c.MaxMessageBytes < 0 || c.MaxGroups < 0 {
		return invalid("a limit is negative")
	}
	return cmp.Or(validateName("topic", c.Name), validatePatterns(c.Subjects), validatePosition(c.FirstSeq, ""))
}

func validateName(of, name string) error {
	if name == "" || len(name) > MaxNameBytes || !utf8.ValidString(name) {
		return invalid("a %s name is 1 to %d bytes of UTF-8", of, MaxNameBytes)
	}
	return nil
}

func validatePatterns(patterns []string) error {
	for _, p := range patterns {
		if !subject.ValidPattern(p) || !utf8.ValidString(p) {
			return invalid("%q is not a valid subject", p)
		}
	}
	return nil
}
