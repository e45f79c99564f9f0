package settings

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/transform"
	"example.com/tribus/internal/subject"
)

// maxSubjects bounds the work of checking every pair for overlap.
const maxSubjects = 10_000

var (
	errTransformSource      = api.NewError(400, 10155, "stream transform source: %v")
	errTransformDestination = api.NewError(400, 10156, "stream transform: %v")
)

// OverlapsAny reports whether some subject matches both a pattern and one of a list.
func OverlapsAny(patterns []string, pattern string) bool {
	return subject.ValidPattern(pattern) && slices.ContainsFunc(patterns, func(p string) bool {
		return subject.ValidPattern(p) && subject.Overlap(p, pattern)
	})
}

func completeSubjects(c *api.StreamConfig) error {
	if len(c.Subjects) == 0 && c.Mirror == nil && len(c.Sources) == 0 {
		c.Subjects = []string{c.Name}
	}
	if len(c.Subjects) > maxSubjects {
		return invalid("more than %d subjects are not supported", maxSubjects)
	}
	for i, s := range c.Subjects {
		if err := checkCaptured(c, s); err != nil {
			return err
		}
		for _, later := range c.Subjects[i+1:] {
			if subject.Overlap(s, later) && subject.ValidPattern(later) {
				return invalid("subject %q overlaps with %q", s, later)
			}
		}
	}
	return nil
}

// checkCaptured keeps a stream's acks from being taken for the answers to the server's own requests.
func checkCaptured(c *api.StreamConfig, s string) error {
	switch {
	case !subject.ValidPattern(s):
		return invalid("invalid subject")
	case s == subject.AnyTail && !c.NoAck:
		return invalid("capturing all subjects requires no-ack to be true")
	case s == subject.AnyTail && c.Replicas != 1:
		return invalid("capturing all subjects requires replicas of 1")
	case c.NoAck:
		return nil
	case OverlapsAny([]string{"$JS.>", "$JSC.>", "$NRG.>"}, s) && !strings.HasPrefix(s, "$JS.EVENT."):
		return invalid("subjects that overlap with jetstream api require no-ack to be true")
	case subject.Overlap("$SYS.>", s) && !strings.HasPrefix(s, "$SYS.ACCOUNT."):
		return invalid("subjects that overlap with system api require no-ack to be true")
	}
	return nil
}

func checkTransform(c *api.StreamConfig) error {
	if c.SubjectTransform == nil {
		return nil
	}
	return checkMapping(*c.SubjectTransform, errTransformSource, errTransformDestination)
}

func checkMapping(t api.Transform, badSource, badDestination *api.Error) error {
	if t.Source != "" && !subject.ValidPattern(t.Source) {
		return badSource.With(fmt.Sprint(transform.ErrBadSubject, " ", t.Source))
	}
	if _, err := transform.New(t.Source, t.Destination); err != nil {
		return badDestination.With(err)
	}
	return nil
}

func (r Rules) completeRepublish(c *api.StreamConfig) error {
	p, t := c.Republish, c.SubjectTransform
	if p == nil {
		return nil
	}
	if p.Source == "" {
		if r.Pedantic {
			return api.ErrPedantic.With("republish source can not be empty")
		}
		p.Source = subject.AnyTail
	}
	if p.Source == subject.AnyTail && p.Destination == subject.AnyTail && t != nil && slices.Equal(c.Subjects, []string{t.Source}) {
		if r.Pedantic {
			return api.ErrPedantic.With("implicit republish based on subject transform")
		}
		p.Source, p.Destination = t.Destination, t.Destination
	}
	if OverlapsAny(c.Subjects, p.Destination) {
		return invalid("stream configuration for republish destination forms a cycle")
	}
	if _, err := transform.New(p.Source, p.Destination); err != nil {
		return invalid("stream configuration for republish with transform from '%s' to '%s' not valid", p.Source, p.Destination)
	}
	return nil
}
