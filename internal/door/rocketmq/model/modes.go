package model

import (
	"cmp"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// RequestMode is how a group reads a topic, if its members let the broker assign their queues. It is stored.
type RequestMode struct {
	Pop bool
}

// A group's name has no space, so no two pairs share a key.
func pairKey(topic, group string) string { return group + " " + topic }

// RequestMode returns a group's mode for a topic, which is to pull unless it was set.
func (m *Model) RequestMode(topic, group string) RequestMode {
	mode, _ := m.modes.Get(pairKey(topic, group))
	return mode
}

// SetRequestMode changes what RequestMode returns.
func (m *Model) SetRequestMode(topic, group string, mode RequestMode) error {
	_, err := m.Topic(topic)
	if err != nil {
		err = CheckTopicName(topic)
	}
	if err := cmp.Or(err, CheckGroupName(group)); err != nil {
		return err
	}
	if _, isRetry := GroupOfRetryTopic(topic); isRetry {
		return Refuse(remoting.NoPermission, "a retry topic is always pulled")
	}
	if !mode.Pop {
		return m.modes.Delete(pairKey(topic, group))
	}
	return m.modes.Put(pairKey(topic, group), mode)
}
