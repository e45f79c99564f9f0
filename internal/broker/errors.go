package broker

import (
	"errors"
	"fmt"

	"example.com/tribus/internal/cluster"
)

// ErrOutcomeUnknown means that the broker failed, or lost its cluster's majority, while the command was
// on its way to disk. It may or may not take effect. After any other error, the command had no effect.
var ErrOutcomeUnknown = cluster.ErrOutcomeUnknown

// Refusals that may pass if tried again later.
var (
	ErrClosed   = errors.New("the broker has stopped")
	ErrDiskFull = errors.New("the disk is full")
	// ErrUnavailable comes only in a cluster.
	ErrUnavailable = cluster.ErrUnavailable

	ErrTooManyMessages   = errors.New("maximum messages exceeded")
	ErrTooManyBytes      = errors.New("maximum bytes exceeded")
	ErrTooManyForSubject = errors.New("maximum messages per subject exceeded")
)

// Refusals of what was asked.
var (
	ErrInvalid        = errors.New("invalid request")
	ErrTopicNotFound  = errors.New("topic not found")
	ErrTopicExists    = errors.New("topic already exists")
	ErrTooManyTopics  = fmt.Errorf("the limit of %d topics is reached", MaxTopics)
	ErrSubjectOverlap = errors.New("subjects overlap with those of another topic")
	ErrSealed         = errors.New("the topic is sealed")
	ErrMirror         = errors.New("the topic is a mirror, and takes messages only from its origin")
	ErrNoSuchQueue    = errors.New("the topic has no such queue")
	ErrTooLarge       = errors.New("the message is too large")
	ErrNoMessage      = errors.New("message not found")
	// ErrDuplicate refuses a set of staged messages. A single duplicate is no error: see Result.
	ErrDuplicate = errors.New("duplicate message id")
	// ErrSourceMoved refuses a message whose Source.Previous is not the topic's position in that source.
	ErrSourceMoved = errors.New("the position in the source has moved")

	ErrGroupNotFound = errors.New("group not found")
	ErrGroupExists   = errors.New("group already exists")
	ErrTooManyGroups = errors.New("the topic has too many groups")
	// ErrNotDelivered answers a verdict on a message that the group has not handed out.
	ErrNotDelivered = errors.New("the message was not delivered")
)

// HeldBackError refuses a publish because space is low and a group keeps the topic from shrinking.
// It matches ErrDiskFull.
type HeldBackError struct {
	Topic string
	Group GroupName
}

func (e *HeldBackError) Error() string {
	return fmt.Sprintf("disk space is low, and topic %q is kept past its retention for %s group %q", e.Topic, e.Group.Door, e.Group.Name)
}

func (e *HeldBackError) Unwrap() error { return ErrDiskFull }

// WrongLastSeqError refuses a publish that expected another last sequence.
type WrongLastSeqError struct{ Last Seq }

func (e *WrongLastSeqError) Error() string { return fmt.Sprintf("wrong last sequence: %d", e.Last) }

// WrongLastIDError refuses a publish that expected another last message id.
type WrongLastIDError struct{ Last string }

func (e *WrongLastIDError) Error() string { return "wrong last msg ID: " + e.Last }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
