package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/subject"
)

const (
	minHeartbeat   = 100 * time.Millisecond
	minPullExpires = time.Millisecond
	// maxFilters bounds the search for filters that overlap, which compares every pair.
	maxFilters = 4096
)

// ErrRefused is the error for a config that has no code of its own.
var ErrRefused = api.NewError(500, 10012, "%v")

func badRequest(code int, description string) error { return api.NewError(400, code, description) }

// Validate checks a config whose defaults are filled in. maxAckPending is the server's limit, or 0.
func (c *Config) Validate(stream *api.StreamConfig, maxAckPending int) error {
	return cmp.Or(
		c.checkNames(), c.checkReplicas(stream), c.checkAcks(), c.checkDescription(), c.checkMode(stream),
		c.checkLimits(api.ConsumerLimits{MaxAckPending: maxAckPending}), c.checkLimits(stream.ConsumerLimits),
		c.checkSupported(), c.checkFilter(), c.checkStart(), c.checkRest(),
		c.checkPriority(), c.CheckTimes(), c.checkExtensions(),
	)
}

func (c *Config) checkNames() error {
	const forbidden = ` can not contain '.', '*', '>', '\', '/'`
	switch {
	case c.Name != "" && !api.ValidName(c.Name):
		return api.ErrInvalidConfig.With("consumer name" + forbidden)
	case c.Durable != "" && !api.ValidName(c.Durable):
		return api.ErrInvalidConfig.With("consumer durable name" + forbidden)
	}
	return nil
}

func (c *Config) checkReplicas(stream *api.StreamConfig) error {
	switch {
	case c.Replicas > stream.Replicas:
		return badRequest(10126, "consumer config replica count exceeds parent stream")
	case c.Replicas < 0:
		return api.ErrNegativeReplicas
	case stream.Retention != api.LimitsRetention && c.Replicas != 0 && c.Replicas != stream.Replicas:
		return badRequest(10134, "consumer config replicas must match interest retention stream's replicas")
	}
	return nil
}

func (c *Config) checkAcks() error {
	switch {
	case len(c.Backoff) > 0 && slices.Min(c.Backoff) < 0:
		return badRequest(10184, "consumer backoff needs to be positive")
	case c.AckWait < 0:
		return badRequest(10183, "consumer ack wait needs to be positive")
	case c.AckPolicy == AckFlowControl:
		return c.checkFlowAcks()
	case c.MaxDeliver != api.Unlimited && len(c.Backoff) > c.MaxDeliver:
		return badRequest(10116, "max deliver is required to be > length of backoff values")
	}
	return nil
}

func (c *Config) checkFlowAcks() error {
	const needs = "flow control ack policy requires "
	switch {
	case !c.IsPush():
		return badRequest(10218, needs+"a push based consumer")
	case !c.FlowControl:
		return badRequest(10219, needs+"flow control")
	case c.Heartbeat != flowAckHeartbeat:
		return api.ErrInvalidConfig.With("flow control ack policy heartbeat needs to be 1s")
	case c.MaxAckPending <= 0:
		return badRequest(10220, needs+"max ack pending")
	case c.AckWait != 0 || len(c.Backoff) > 0:
		return badRequest(10221, needs+"unset ack wait")
	case c.MaxDeliver > 0:
		return badRequest(10222, needs+"unset max deliver")
	}
	return nil
}

func (c *Config) checkDescription() error {
	if len(c.Description) > api.MaxDescriptionBytes {
		return badRequest(10107, fmt.Sprint("consumer description is too long, maximum allowed is ", api.MaxDescriptionBytes))
	}
	return nil
}

func (c *Config) checkMode(stream *api.StreamConfig) error {
	if c.IsPush() {
		return c.checkPush(stream)
	}
	switch {
	case c.AckPolicy == AckNone && stream.Retention == api.WorkQueueRetention:
		return badRequest(10084, "consumer in pull mode requires explicit ack policy on workqueue stream")
	case c.BitsPerSecond > 0:
		return badRequest(10086, "consumer in pull mode can not have rate limit set")
	case c.Heartbeat > 0:
		return badRequest(10088, "consumer idle heartbeat requires a push based consumer")
	case c.FlowControl:
		return badRequest(10089, "consumer flow control requires a push based consumer")
	case c.MaxPullExpires != 0 && c.MaxPullExpires < minPullExpires:
		return badRequest(10115, "consumer max request expires needs to be >= 1ms")
	}
	return nil
}

func (c *Config) checkPush(stream *api.StreamConfig) error {
	tokens := strings.Split(c.DeliverSubject, ".")
	captures := func(pattern string) bool { return subject.Matches(pattern, []byte(c.DeliverSubject)) }
	switch {
	case slices.Contains(tokens, subject.AnyToken) || slices.Contains(tokens, subject.AnyTail):
		return badRequest(10079, "consumer deliver subject has wildcards")
	case !subject.IsLiteral(c.DeliverSubject) || reserved(tokens):
		return badRequest(10112, "invalid push consumer deliver subject")
	case slices.ContainsFunc(stream.Subjects, captures):
		return badRequest(10081, "consumer deliver subject forms a cycle")
	case c.MaxWaiting != 0:
		return badRequest(10080, "consumer in push mode can not set max waiting")
	case c.MaxAckPending > 0 && c.AckPolicy == AckNone:
		return badRequest(10082, "consumer requires ack policy for max ack pending")
	case c.Heartbeat > 0 && c.Heartbeat < minHeartbeat:
		return badRequest(10083, "consumer idle heartbeat needs to be >= 100ms")
	}
	return nil
}

// reserved reports whether a subject's tokens name something that servers listen to.
func reserved(tokens []string) bool {
	if len(tokens) < 2 || tokens[0] != "$JS" {
		return len(tokens) > 1 && (tokens[0] == "_R_" || tokens[0] == "_GR_")
	}
	return slices.Contains([]string{"API", "ACK", "FC", "SNAPSHOT", "EVENT"}, tokens[1]) || len(tokens) > 2 && tokens[2] == "API"
}

func (c *Config) checkLimits(limits api.ConsumerLimits) error {
	switch {
	case limits.MaxAckPending > 0 && c.MaxAckPending > limits.MaxAckPending:
		return badRequest(10121, fmt.Sprint("consumer max ack pending exceeds system limit of ", limits.MaxAckPending))
	case limits.InactiveThreshold > 0 && c.InactiveThreshold > limits.InactiveThreshold:
		return badRequest(10153, fmt.Sprint("consumer inactive threshold exceeds system limit of ", limits.InactiveThreshold))
	}
	return nil
}

func (c *Config) checkSupported() error {
	switch {
	case c.Direct:
		return ErrRefused.With(`"direct" consumers are not supported`)
	case c.Sourcing:
		return ErrRefused.With(`"sourcing" consumers are not supported`)
	}
	return nil
}

func (c *Config) checkFilter() error {
	switch {
	case c.FilterSubject != "" && len(c.FilterSubjects) > 0:
		return badRequest(10136, "consumer cannot have both FilterSubject and FilterSubjects specified")
	case slices.Contains(c.FilterSubjects, ""):
		return badRequest(10139, "consumer filter in FilterSubjects cannot be empty")
	case len(c.FilterSubjects) > maxFilters:
		return ErrRefused.With(fmt.Sprintf("filter_subjects has more than %d entries", maxFilters))
	}
	filter := c.Filter()
	for i, narrow := range filter {
		if !subject.ValidPattern(narrow) {
			return api.ErrInvalidConfig.With("invalid subject")
		}
		for j, wide := range filter {
			if i != j && subject.Covers(wide, narrow) {
				return badRequest(10138, "consumer subject filters cannot overlap")
			}
		}
	}
	return nil
}

func (c *Config) checkStart() error {
	var fault string
	switch policy := c.DeliverPolicy; {
	case policy == DeliverFromSeq && c.StartSeq == 0:
		fault = "start sequence is not set"
	case policy == DeliverFromTime && c.StartTime == nil:
		fault = "start time is not set"
	case policy == DeliverFromTime && c.StartSeq > 0:
		fault = "start start sequence is also set" // The repeated word is nats-server's.
	case policy != DeliverFromSeq && c.StartSeq > 0:
		fault = "start sequence is also set"
	case policy != DeliverFromTime && c.StartTime != nil:
		fault = "start time is also set"
	case policy == DeliverLastPerSubject && len(c.Filter()) == 0:
		fault = "filter subject is not set"
	default:
		return nil
	}
	policy := strings.ReplaceAll(string(c.DeliverPolicy), "_", " ")
	return badRequest(10094, "consumer delivery policy is deliver "+policy+", but optional "+fault)
}

func (c *Config) checkRest() error {
	switch _, err := c.SamplePercent(); {
	case err != nil:
		return badRequest(10095, "failed to parse consumer sampling configuration: "+err.Error())
	case c.FlowControl && c.Heartbeat == 0:
		return badRequest(10108, "consumer with flow control also needs heartbeats")
	case api.MetadataBytes(c.Metadata) > api.MaxMetadataBytes:
		return badRequest(10135, fmt.Sprintf("consumer metadata exceeds maximum size of %dKB", api.MaxMetadataBytes>>10))
	}
	return nil
}

func (c *Config) checkPriority() error {
	switch none := c.PriorityPolicy == NoPriority; {
	case none && len(c.PriorityGroups) > 0:
		return badRequest(10196, "consumer can not have priority groups when policy is none")
	case none && c.PinTimeout > 0:
		return badRequest(10197, "PinnedTTL cannot be set when PriorityPolicy is none")
	case !none && c.IsPush():
		return badRequest(10178, "priority groups can not be used with push consumers")
	case !none && len(c.PriorityGroups) == 0:
		return badRequest(10159, "Setting PriorityPolicy requires at least one PriorityGroup to be set")
	}
	for _, group := range c.PriorityGroups {
		if err := CheckGroupName(group); err != nil {
			return err
		}
	}
	return nil
}

// CheckTimes refuses a time that JSON can be read as, but not written from.
func (c *Config) CheckTimes() error {
	if _, err := json.Marshal([]*time.Time{c.StartTime, c.PauseUntil}); err != nil {
		return ErrRefused.With("opt_start_time or pause_until is out of range")
	}
	return nil
}

var groupName = regexp.MustCompile(`^[\w/=-]{1,16}$`)

// CheckGroupName checks the name of a priority group.
func CheckGroupName(name string) error {
	switch {
	case name == "":
		return badRequest(10161, "Group name cannot be an empty string")
	case !groupName.MatchString(name):
		return badRequest(10162, "Valid priority group name must match A-Z, a-z, 0-9, -_/=)+ and may not exceed 16 characters")
	}
	return nil
}
