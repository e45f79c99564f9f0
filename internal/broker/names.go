package broker

import "example.com/tribus/internal/store/segment"

type (
	// Seq numbers a topic's messages from 1. It names one message for ever.
	Seq = segment.Seq
	// Queue numbers a topic's queues from 0.
	Queue = segment.Queue
	// Offset numbers a queue's messages from 0.
	Offset = segment.Offset
	// Record is a stored message.
	Record = segment.Record
	// Filter selects messages by subject. An empty one selects all.
	Filter = segment.Filter
)

// AnyQueue lets the broker spread messages over a topic's queues.
const AnyQueue Queue = 1<<16 - 1

// topicID is never reused, so a command cannot reach a later topic of the same name.
type topicID uint64

// groupID is never reused within a topic.
type groupID uint64

// GroupName names a group within a topic. Each door has names of its own, so that a JetStream
// consumer and a Dapr app that are both called "billing" do not share out the messages.
type GroupName struct {
	Door, Name string
}

// Limits of the broker as a whole.
const (
	MaxNameBytes      = 1024
	MaxTopics         = 100_000
	MaxQueues         = 1024
	MaxGroupsPerTopic = 65_536
	MaxMessageBytes   = 64 << 20
	// MaxInFlight bounds a group's leases, whatever it asks for.
	MaxInFlight = 1 << 20
	// MaxChosenSeq bounds a sequence that a caller picks, so that those after it cannot overflow.
	MaxChosenSeq Seq = 1 << 62
)
