package admin

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// reserveTime is a topic's retention in hours. It is kept in the broker's own limit, not as an attribute.
const reserveTime = "reserve.time"

// attributeValues has the other attributes, with the values that are obeyed. Any topic takes any type of
// message, so message.type only informs tools.
var attributeValues = map[string][]string{
	"message.type":   {"UNSPECIFIED", "NORMAL", "FIFO", "DELAY", "TRANSACTION", "MIXED"},
	"queue.type":     {"SimpleCQ"},
	"cleanup.policy": {"DELETE"},
}

// changeAttributes returns what changes make of a topic's attributes and retention.
func changeAttributes(old map[string]string, retention time.Duration, changes map[string]string) (map[string]string, time.Duration, error) {
	attributes := map[string]string{}
	maps.Copy(attributes, old)
	for _, change := range slices.Sorted(maps.Keys(changes)) {
		// One with no sign is from exportMetadata, and is set.
		name, removes := strings.CutPrefix(strings.TrimPrefix(change, "+"), "-")
		value, allowed := changes[change], attributeValues[name]
		switch {
		case name == reserveTime && removes:
			retention = 0
		case name == reserveTime:
			const maxHours = int64(model.MaxRetention / time.Hour)
			hours, err := strconv.ParseInt(value, 10, 64)
			if err != nil || hours < -1 {
				return nil, 0, model.Refuse(remoting.InvalidParameter, "%s is a whole number of hours, or -1 for the default, not %.64q", name, value)
			}
			retention = time.Duration(min(max(hours, 0), maxHours)) * time.Hour
		case allowed == nil:
			return nil, 0, model.Refuse(remoting.InvalidParameter, "the topic attribute %.64q is not supported", name)
		case removes:
			delete(attributes, name)
		case slices.Contains(allowed, value):
			attributes[name] = value
		default:
			return nil, 0, model.Refuse(remoting.InvalidParameter, "%s=%.64q is not supported: choose from %s", name, value, strings.Join(allowed, ", "))
		}
	}
	return attributes, retention, nil
}
