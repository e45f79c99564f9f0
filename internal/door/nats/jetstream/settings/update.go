package settings

import (
	"bytes"

	"example.com/tribus/internal/door/nats/jetstream/api"
)

// Same reports whether two completed configs, or parts of them, say the same.
func Same(a, b any) bool { return bytes.Equal(api.Encode(a), api.Encode(b)) }

// CheckUpdate refuses what a stream cannot change.
func CheckUpdate(old, c *api.StreamConfig) error {
	const cannot = "stream configuration update can not "
	wasQueue, isQueue := old.Retention == api.WorkQueueRetention, c.Retention == api.WorkQueueRetention
	return firstBroken(
		rule{c.Storage != old.Storage, invalid(cannot + "change storage type")},
		rule{isQueue != wasQueue, invalid(cannot + "change retention policy to/from workqueue")},
		rule{old.Sealed && !c.Sealed, invalid(cannot + "unseal a sealed stream")},
		rule{old.DenyDelete && !c.DenyDelete, invalid(cannot + "cancel deny message deletes")},
		rule{old.DenyPurge && !c.DenyPurge, invalid(cannot + "cancel deny purge")},
		rule{c.Mirror != nil && !Same(c.Mirror, old.Mirror), api.NewError(400, 10055, "stream mirror configuration can not be updated")},
		rule{old.AllowMsgTTL && !c.AllowMsgTTL, invalid("message TTL status can not be disabled")},
		rule{c.AllowCounter != old.AllowCounter, invalid(cannot + "change message counter setting")},
		rule{old.AllowSchedules && !c.AllowSchedules, invalid("message schedules can not be disabled")},
		rule{c.PersistMode != old.PersistMode, invalid(cannot + "change persist mode")},
	)
}

// Seal makes the other settings of a sealed stream agree that nothing in it changes.
func Seal(c *api.StreamConfig) {
	if c.Sealed {
		c.MaxAge, c.Discard, c.DenyDelete, c.DenyPurge, c.AllowRollup = 0, api.DiscardNew, true, true, false
	}
}
