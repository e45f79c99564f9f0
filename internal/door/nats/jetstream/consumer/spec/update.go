package spec

import (
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
)

var errNameInUse = api.NewError(400, 10013, "consumer name already in use")

// CheckUpdate refuses a change that a consumer cannot make. listenedTo says whether its present
// deliver subject has a subscriber.
func (c *Config) CheckUpdate(next *Config, listenedTo bool) error {
	var fixed string
	switch {
	case c.DeliverPolicy != next.DeliverPolicy:
		fixed = "deliver policy"
	case c.MemoryStorage != next.MemoryStorage:
		fixed = "storage type"
	case c.StartSeq != next.StartSeq:
		fixed = "start sequence"
	case !sameTime(c.StartTime, next.StartTime):
		fixed = "start time"
	case c.AckPolicy != next.AckPolicy:
		fixed = "ack policy"
	case c.ReplayPolicy != next.ReplayPolicy:
		fixed = "replay policy"
	case c.Heartbeat != next.Heartbeat:
		fixed = "heart beats"
	case c.FlowControl != next.FlowControl:
		fixed = "flow control"
	case !c.IsPush() && next.IsPush():
		return ErrRefused.With("can not update pull consumer to push based")
	case c.IsPush() && !next.IsPush():
		return ErrRefused.With("can not update push consumer to pull based")
	case c.DeliverSubject != next.DeliverSubject && listenedTo:
		return errNameInUse
	case c.MaxWaiting != next.MaxWaiting:
		fixed = "max waiting"
	case c.Metadata[orderByKey] != next.Metadata[orderByKey]:
		fixed = orderByKey
	default:
		return nil
	}
	return ErrRefused.With(fixed + " can not be updated")
}

func sameTime(a, b *time.Time) bool { return a == b || a != nil && b != nil && a.Equal(*b) }
