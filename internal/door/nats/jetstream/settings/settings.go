// Package settings checks a stream's config and fills in its defaults, with upstream's errors in
// upstream's order, and turns it into a topic's.
package settings

import (
	"cmp"
	"fmt"
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
)

const (
	maxReplicas            = 5
	shortestPeriod         = 100 * time.Millisecond
	defaultDuplicateWindow = 2 * time.Minute
	// MaxSeq leaves room above any sequence that a client may choose.
	MaxSeq = 1 << 62
)

// Rules are what a config is checked against.
type Rules struct {
	// Pedantic refuses a config that would otherwise be adjusted.
	Pedantic bool
	// Domain is the server's own, or empty.
	Domain string
	// Stream returns the config of an existing stream, or nil.
	Stream func(name string) *api.StreamConfig
}

// Complete checks c and fills in its defaults. Doing so again changes nothing.
func (r Rules) Complete(c *api.StreamConfig) error {
	for _, stage := range []func(*api.StreamConfig) error{
		checkText, r.completeLimits, r.completeWindow, checkModes, r.completeImplied, checkPersistence,
		r.completeMirror, r.checkSources, r.checkCycles, r.checkLoops, completeSubjects, checkTransform, r.completeRepublish,
		completePlacement, refuseUnsupported,
	} {
		if err := stage(c); err != nil {
			return err
		}
	}
	c.Metadata = api.StoredMetadata(c.Metadata, requiredLevel(c))
	return nil
}

// rule is a fault and whether a config has it.
type rule struct {
	broken bool
	err    error
}

func firstBroken(rules ...rule) error {
	for _, r := range rules {
		if r.broken {
			return r.err
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return api.ErrInvalidConfig.With(fmt.Sprintf(format, args...))
}

func checkText(c *api.StreamConfig) error {
	return firstBroken(
		rule{!api.ValidName(c.Name), invalid(`stream name is required and can not contain '.', '*', '>', '\', '/'`)},
		rule{len(c.Name) > api.MaxNameBytes, invalid("stream name is too long, maximum allowed is %d", api.MaxNameBytes)},
		rule{len(c.Description) > api.MaxDescriptionBytes, invalid("stream description is too long, maximum allowed is %d", api.MaxDescriptionBytes)},
		rule{api.MetadataBytes(c.Metadata) > api.MaxMetadataBytes, invalid("stream metadata exceeds maximum size of %d bytes", api.MaxMetadataBytes)},
	)
}

func (r Rules) completeLimits(c *api.StreamConfig) error {
	c.Retention, c.Discard = cmp.Or(c.Retention, api.LimitsRetention), cmp.Or(c.Discard, api.DiscardOld)
	c.Storage, c.Compression = cmp.Or(c.Storage, api.FileStorage), cmp.Or(c.Compression, api.NoCompression)
	c.Replicas = cmp.Or(c.Replicas, 1)
	return firstBroken(
		rule{c.Replicas > maxReplicas, invalid("maximum replicas is %d", maxReplicas)},
		rule{c.Replicas < 0, api.ErrNegativeReplicas},
		completeLimit(r, &c.MaxMsgs, "max_msgs"),
		completeLimit(r, &c.MaxMsgsPerSubject, "max_msgs_per_subject"),
		completeLimit(r, &c.MaxBytes, "max_bytes"),
		completeLimit(r, &c.MaxMsgSize, "max_msg_size"),
		completeLimit(r, &c.MaxConsumers, "max_consumers"),
		rule{c.MaxAge < 0, invalid("max age can not be negative")},
		rule{c.MaxAge != 0 && c.MaxAge < shortestPeriod, invalid("max age needs to be >= 100ms")},
	)
}

func completeLimit[N int | int32 | int64](r Rules, limit *N, name string) rule {
	adjusted := *limit < api.Unlimited
	if *limit <= 0 {
		*limit = api.Unlimited
	}
	return rule{r.Pedantic && adjusted, api.ErrPedantic.With(name + " must be set to -1")}
}

func (r Rules) completeWindow(c *api.StreamConfig) error {
	if c.DuplicateWindow == 0 && c.Mirror == nil && len(c.Sources) == 0 {
		c.DuplicateWindow = min(defaultDuplicateWindow, cmp.Or(c.MaxAge, defaultDuplicateWindow))
		if r.Pedantic && c.DuplicateWindow < defaultDuplicateWindow {
			return api.ErrPedantic.With("duplicate window cannot be bigger than max age")
		}
	}
	return firstBroken(
		rule{c.DuplicateWindow < 0, invalid("duplicates window can not be negative")},
		rule{c.MaxAge != 0 && c.DuplicateWindow > c.MaxAge, invalid("duplicates window can not be larger then max age")},
		rule{c.DuplicateWindow > 0 && c.DuplicateWindow < shortestPeriod, invalid("duplicates window needs to be >= 100ms")},
	)
}

func checkModes(c *api.StreamConfig) error {
	discardsNew := c.Discard == api.DiscardNew
	return firstBroken(
		rule{c.DenyPurge && c.AllowRollup, invalid("roll-ups require the purge permission")},
		rule{c.AllowCounter && discardsNew, invalid("counter stream cannot use discard new")},
		rule{c.AllowCounter && c.AllowMsgTTL, invalid("counter stream cannot use message TTLs")},
		rule{c.AllowCounter && c.AllowSchedules, invalid("counter stream cannot use message schedules")},
		rule{c.AllowCounter && c.Retention != api.LimitsRetention, invalid("counter stream can only use limits retention")},
		rule{c.DiscardNewPerSubject && !discardsNew, invalid("discard new per subject requires discard new policy to be set")},
		rule{c.DiscardNewPerSubject && c.MaxMsgsPerSubject <= 0, invalid("discard new per subject requires max msgs per subject > 0")},
	)
}

// completeImplied switches on what delete markers and schedules depend on.
func (r Rules) completeImplied(c *api.StreamConfig) error {
	markers := c.DeleteMarkerTTL > 0
	err := firstBroken(
		rule{c.DeleteMarkerTTL < 0, invalid("subject delete marker TTL must not be negative")},
		rule{markers && c.DeleteMarkerTTL < time.Second, invalid("subject delete marker TTL must be at least 1 second")},
		rule{markers && r.Pedantic && !c.AllowMsgTTL, invalid("subject delete marker cannot be set if message TTLs are disabled")},
		rule{markers && r.Pedantic && !c.AllowRollup, invalid("subject delete marker cannot be set if roll-ups are disabled")},
		rule{c.AllowSchedules && c.Discard == api.DiscardNew, invalid("message scheduling cannot use discard new")},
		rule{c.AllowSchedules && r.Pedantic && !c.AllowRollup, invalid("message scheduling cannot be set if roll-ups are disabled")},
	)
	c.AllowMsgTTL = c.AllowMsgTTL || markers
	if markers || c.AllowSchedules {
		c.AllowRollup, c.DenyPurge = true, false
	}
	return err
}

func checkPersistence(c *api.StreamConfig) error {
	if c.PersistMode != api.AsyncPersist {
		return nil
	}
	return firstBroken(
		rule{c.Storage != api.FileStorage, invalid("async persist mode is only supported on file storage")},
		rule{c.Replicas > 1, invalid("async persist mode is not supported on replicated streams")},
		rule{c.AllowAtomic, invalid("async persist mode is not supported with atomic batch publish")},
	)
}

func completePlacement(c *api.StreamConfig) error {
	if p := c.Placement; p != nil && p.Preferred != "" {
		return invalid("preferred server not permitted in placement")
	} else if p != nil && p.Cluster == "" && p.Tags == nil {
		c.Placement = nil
	}
	return nil
}

func refuseUnsupported(c *api.StreamConfig) error {
	if c.FirstSeq > MaxSeq {
		return invalid("first_seq above %d is not supported", MaxSeq)
	}
	return nil
}

func requiredLevel(c *api.StreamConfig) int {
	switch {
	case c.AllowBatched:
		return 4
	case c.AllowCounter || c.AllowAtomic || c.AllowSchedules || c.PersistMode == api.AsyncPersist:
		return 2
	case c.AllowMsgTTL:
		return 1
	}
	return 0
}
