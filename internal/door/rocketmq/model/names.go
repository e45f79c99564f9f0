package model

import (
	"strings"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Topics that clients take for granted.
const (
	// TemplateTopic lends its route to a producer whose topic has none yet.
	TemplateTopic = "TBW102"
	TraceTopic    = "RMQ_SYS_TRACE_TOPIC"
	// UnresolvedTopic gets the half messages that no producer would give a verdict on.
	UnresolvedTopic = "TRANS_CHECK_MAX_TIME_TOPIC"

	retryPrefix      = "%RETRY%"
	deadLetterPrefix = "%DLQ%"
)

// MaxGroupTopicBytes bounds the name of a retry or dead-letter topic, and so that of a group.
const MaxGroupTopicBytes = 255

// Door is the broker's name for RocketMQ's groups.
const Door = "rocketmq"

// GroupName returns the broker's name for a consumer group.
func GroupName(group string) broker.GroupName { return broker.GroupName{Door: Door, Name: group} }

// RetryTopic returns the topic in which a pulling group's failed messages come back.
func RetryTopic(group string) string { return retryPrefix + group }

// DeadLetterTopic returns the topic for the messages that a group has given up on.
func DeadLetterTopic(group string) string { return deadLetterPrefix + group }

// ReplyTopic returns the topic to which replies are addressed.
func (m *Model) ReplyTopic() string { return m.Cluster + "_REPLY_TOPIC" }

// GroupOfRetryTopic returns the group whose retry topic has a name.
func GroupOfRetryTopic(name string) (group string, ok bool) {
	group, ok = strings.CutPrefix(name, retryPrefix)
	return group, ok && CheckGroupName(group) == nil
}

func isGroupTopic(name string) bool {
	return strings.HasPrefix(name, retryPrefix) || strings.HasPrefix(name, deadLetterPrefix)
}

func maxTopicBytes(name string) int {
	if isGroupTopic(name) {
		return MaxGroupTopicBytes
	}
	return remoting.MaxTopicBytes
}

// CheckTopicName applies upstream's rule for the name of a new topic.
func CheckTopicName(name string) error { return checkName("topic", name, maxTopicBytes(name)) }

// CheckGroupName applies upstream's rule, and leaves room to name the group's retry topic.
func CheckGroupName(name string) error {
	return checkName("group", name, MaxGroupTopicBytes-len(retryPrefix))
}

func checkName(kind, name string, maxBytes int) error {
	if name == "" || len(name) > maxBytes {
		return Refuse(remoting.InvalidParameter, "a %s name must be 1 to %d bytes long", kind, maxBytes)
	}
	for _, c := range []byte(name) {
		switch {
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9':
		case c == '%', c == '-', c == '_', c == '|':
		default:
			return Refuse(remoting.InvalidParameter, "the %s name %q may hold only letters, digits and %% - _ |", kind, name)
		}
	}
	return nil
}
