package model

import (
	"bytes"
	"strconv"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// MaxDelay is how far ahead a timer may be.
const MaxDelay = 366 * 24 * time.Hour

// schedule is the properties that ask for a delay, in order of precedence.
type schedule struct {
	level, seconds, millis, at []byte
	// delayedFor is the topic in which the message was last delayed by a level.
	delayedFor []byte
	hasRun     bool
}

// A delivered message keeps its level, since consumers read it. It is spelled with a plus sign, which
// parses alike and which no client writes, so a level that an application has set anew can be told from
// one that merely came along.
const servedMark = "+"

func appendServedLevel(properties []byte, level int64, topic string) []byte {
	var digits [24]byte
	properties = remoting.AppendProperty(properties, PropertyDelayLevel, strconv.AppendInt(append(digits[:0], servedMark...), level, 10))
	return remoting.AppendProperty(properties, PropertyRealTopic, []byte(topic))
}

// dropServedLevel keeps a message that is sent on from being delayed again by accident. Sent back to
// the same topic it is, as upstream, or a loop that counts on the delay would spin.
func (s *schedule) dropServedLevel(topic string) {
	var served bool
	if s.level, served = bytes.CutPrefix(s.level, []byte(servedMark)); served && string(s.delayedFor) != topic {
		s.level = nil
	}
}

func (s *schedule) hasTimer() bool {
	return !s.hasRun && (s.seconds != nil || s.millis != nil || s.at != nil)
}

// due returns the zero time for a message that is to be delivered at once. The level is zero for a timer.
func (s *schedule) due(levels []time.Duration) (due time.Time, level int64, err error) {
	if s.level != nil {
		level, err := wholeNumber(PropertyDelayLevel, s.level)
		if err != nil {
			return due, 0, err
		}
		if level > 0 {
			level = min(level, int64(len(levels)))
			return time.Now().Add(levels[level-1]), level, nil
		}
	}
	if !s.hasTimer() {
		return due, 0, nil
	}

	now := time.Now()
	name, text, unit, from := PropertyDeliverAt, s.at, time.Millisecond, time.UnixMilli(0)
	if s.seconds != nil {
		name, text, unit, from = PropertyDelaySeconds, s.seconds, time.Second, now
	} else if s.millis != nil {
		name, text, from = PropertyDelayMillis, s.millis, now
	}
	n, err := wholeNumber(name, text)
	if err != nil {
		return due, 0, err
	}
	if n > int64(now.Add(MaxDelay).Sub(from)/unit) {
		return due, 0, Refuse(remoting.MessageIllegal, "the property %s is more than a year ahead", name)
	}
	if at := from.Add(time.Duration(max(n, 0)) * unit); at.After(now) {
		return at, 0, nil
	}
	return due, 0, nil
}

func wholeNumber(name string, text []byte) (int64, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, Refuse(remoting.MessageIllegal, "the property %s is %.32q, which is not a whole number", name, text)
	}
	return n, nil
}

func appendNumber(properties []byte, name string, n int64) []byte {
	var digits [20]byte
	return remoting.AppendProperty(properties, name, strconv.AppendInt(digits[:0], n, 10))
}
