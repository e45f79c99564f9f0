package model

import (
	"strconv"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// MaxDelay is how far ahead a timer may be.
const MaxDelay = 366 * 24 * time.Hour

// schedule is the properties that ask for a delay, in order of precedence.
type schedule struct {
	level, seconds, millis, at []byte
	hasRun                     bool
}

// due returns the zero time for a message that is to be delivered at once.
func (s *schedule) due(levels []time.Duration) (due time.Time, isTimer bool, err error) {
	if s.level != nil {
		level, err := wholeNumber(PropertyDelayLevel, s.level)
		if err != nil {
			return due, false, err
		}
		if level > 0 {
			return time.Now().Add(levels[min(level, int64(len(levels)))-1]), false, nil
		}
	}
	if s.hasRun || s.seconds == nil && s.millis == nil && s.at == nil {
		return due, false, nil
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
		return due, false, err
	}
	if n > int64(now.Add(MaxDelay).Sub(from)/unit) {
		return due, false, Refuse(remoting.MessageIllegal, "the property %s is more than a year ahead", name)
	}
	if at := from.Add(time.Duration(max(n, 0)) * unit); at.After(now) {
		return at, true, nil
	}
	return due, false, nil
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
