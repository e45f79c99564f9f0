package settings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/subject"
)

// maxSources bounds a stream's sources, and each one's transforms.
const maxSources = 1024

// originErrors are the faults that upstream words differently for a mirror and for a source.
type originErrors struct {
	kind                                        string
	badName, twoFilters, overlap, tooSmall      *api.Error
	badConsumer                                 *api.Error
	badTransformSource, badTransformDestination *api.Error
	badFilter                                   string
}

var (
	mirrorErrors = originErrors{
		kind:                    "mirror",
		badName:                 api.NewError(400, 10142, "mirrored stream name is invalid"),
		badConsumer:             api.NewError(400, 10213, "stream mirror consumer config is invalid"),
		twoFilters:              api.NewError(400, 10150, "mirror with multiple subject transforms cannot also have a single subject filter"),
		overlap:                 api.NewError(400, 10152, "mirror subject filters can not overlap"),
		tooSmall:                api.NewError(400, 10030, "stream mirror must have max message size >= source"),
		badTransformSource:      api.NewError(400, 10151, "mirror transform source: %v"),
		badTransformDestination: api.NewError(400, 10154, "mirror transform: %v"),
		badFilter:               "subject filter '%s' for the mirror invalid subject",
	}
	sourceErrors = originErrors{
		kind:                    "source",
		badName:                 api.NewError(400, 10141, "sourced stream name is invalid"),
		badConsumer:             api.NewError(400, 10215, "stream source consumer config is invalid"),
		twoFilters:              api.NewError(400, 10144, "source with multiple subject transforms cannot also have a single subject filter"),
		overlap:                 api.NewError(400, 10147, "source filters can not overlap"),
		tooSmall:                api.NewError(400, 10046, "stream source must have max message size >= target"),
		badTransformSource:      api.NewError(400, 10145, "source transform source: %v"),
		badTransformDestination: api.NewError(400, 10146, "source transform: %v"),
		badFilter:               "subject filter '%s' for the source: invalid subject",
	}
)

// SourceKey tells a stream's sources apart: it is the origin's name, API and consumer, filters and destinations.
func SourceKey(s *api.Source) string {
	filters, destinations := []string{cmp.Or(s.FilterSubject, subject.AnyTail)}, []string{subject.AnyTail}
	if len(s.Transforms) > 0 {
		filters, destinations = nil, nil
	}
	for _, t := range s.Transforms {
		filters = append(filters, cmp.Or(t.Source, subject.AnyTail))
		destinations = append(destinations, cmp.Or(t.Destination, subject.AnyTail))
	}
	name := s.Name
	if s.External != nil {
		name += "/" + s.External.APIPrefix // No stream's name has a slash.
	}
	if s.Consumer != nil {
		name += ">" + s.Consumer.Name
	}
	return name + " " + strings.Join(filters, "\f") + " " + strings.Join(destinations, "\f")
}

func (r Rules) completeMirror(c *api.StreamConfig) error {
	if c.Mirror == nil {
		return nil
	}
	if err := firstBroken(
		rule{c.FirstSeq > 0, api.NewError(400, 10143, "stream mirrors can not have first sequence configured")},
		rule{len(c.Subjects) > 0, api.NewError(400, 10034, "stream mirrors can not contain subjects")},
		rule{len(c.Sources) > 0, api.NewError(400, 10031, "stream mirrors can not also contain other sources")},
		rule{c.AllowCounter, api.NewError(400, 10173, "stream mirrors can not also calculate counters")},
		rule{c.AllowAtomic, api.NewError(400, 10198, "stream mirrors can not also use atomic publishing")},
		rule{c.AllowBatched, api.NewError(400, 10209, "stream mirrors can not also use batch publishing")},
		rule{c.AllowSchedules, api.NewError(400, 10186, "stream mirrors can not also schedule messages")},
		rule{c.DeleteMarkerTTL > 0, invalid("subject delete markers forbidden on mirrors")},
	); err != nil {
		return err
	}
	if err := r.checkOrigin(c, c.Mirror, &mirrorErrors, subject.Overlap); err != nil {
		return err
	}
	if origin := r.origin(c.Mirror); origin != nil {
		if r.Pedantic && c.MirrorDirect != origin.AllowDirect {
			return api.ErrPedantic.With("origin stream has direct get set, mirror has it disabled")
		}
		c.MirrorDirect = origin.AllowDirect
	}
	return nil
}

func (r Rules) checkSources(c *api.StreamConfig) error {
	if len(c.Sources) > 0 && c.AllowSchedules {
		return api.NewError(400, 10187, "stream source can not also schedule messages")
	}
	if len(c.Sources) > maxSources {
		return invalid("more than %d sources are not supported", maxSources)
	}
	seen := map[string]bool{}
	for _, s := range c.Sources {
		if s == nil || !api.ValidName(s.Name) {
			return sourceErrors.badName
		}
		if seen[SourceKey(s)] {
			return api.NewError(400, 10140, "duplicate source configuration detected")
		}
		seen[SourceKey(s)] = true
		if err := r.checkOrigin(c, s, &sourceErrors, subject.Covers); err != nil {
			return err
		}
		if s.Consumer != nil {
			consumer, _, _ := strings.Cut(SourceKey(s), " ")
			if seen[consumer] {
				return api.NewError(400, 10216, "duplicate stream source consumer detected")
			}
			seen[consumer] = true
		}
	}
	return nil
}

// writable reports whether a time can be stored as JSON, which reads more than it writes.
func writable(t *time.Time) bool {
	_, err := json.Marshal(t)
	return err == nil
}

func (r Rules) checkOrigin(c *api.StreamConfig, s *api.Source, errs *originErrors, clash func(a, b string) bool) error {
	if err := firstBroken(
		rule{s.Consumer != nil && !validConsumer(s), errs.badConsumer},
		rule{!writable(s.StartTime), invalid("%s setting opt_start_time is out of range", errs.kind)},
		rule{len(s.Transforms) > maxSources, invalid("more than %d subject transforms are not supported", maxSources)},
		rule{s.FilterSubject != "" && len(s.Transforms) > 0, errs.twoFilters},
	); err != nil {
		return err
	}
	for _, t := range s.Transforms {
		if err := checkMapping(t, errs.badTransformSource, errs.badTransformDestination); err != nil {
			return err
		}
	}
	for i, a := range s.Transforms {
		for j, b := range s.Transforms {
			if i != j && clash(cmp.Or(a.Source, subject.AnyTail), cmp.Or(b.Source, subject.AnyTail)) {
				return errs.overlap
			}
		}
	}
	if err := checkExternal(s.External); err != nil {
		return err
	}
	origin := r.origin(s)
	return firstBroken(
		rule{!api.ValidName(s.Name), errs.badName},
		rule{origin != nil && c.MaxMsgSize > 0 && c.MaxMsgSize < origin.MaxMsgSize, errs.tooSmall},
		rule{s.FilterSubject != "" && !subject.ValidPattern(s.FilterSubject), fmt.Errorf(errs.badFilter, s.FilterSubject)},
	)
}

// validConsumer checks a source that names a consumer, whose own start and filter then count.
func validConsumer(s *api.Source) bool {
	return api.ValidName(s.Consumer.Name) && subject.IsLiteral(s.Consumer.DeliverSubject) &&
		s.StartSeq == 0 && s.StartTime == nil && s.FilterSubject == ""
}

func checkExternal(e *api.External) error {
	if e == nil {
		return nil
	}
	ownPrefix := strings.TrimSuffix(api.Prefix, ".")
	return firstBroken(
		rule{e.DeliverPrefix != "" && !subject.IsLiteral(e.DeliverPrefix),
			api.NewError(400, 10024, "stream external delivery prefix %s must not contain wildcards").With(e.DeliverPrefix)},
		rule{e.APIPrefix != "" && !subject.IsLiteral(e.APIPrefix),
			invalid("stream external api prefix %q must be a valid subject without wildcards", e.APIPrefix)},
		rule{e.APIPrefix == ownPrefix,
			api.NewError(400, 10021, "stream external api prefix %s must not overlap with %s").With(e.APIPrefix, ownPrefix)},
	)
}

// origin returns the config of the stream that s names, or nil if this server does not have it.
func (r Rules) origin(s *api.Source) *api.StreamConfig {
	if !s.In(r.Domain) {
		return nil
	}
	return r.Stream(s.Name)
}

// checkCycles refuses a stream that would copy its own messages. Two streams may source each other if
// each takes only subjects that the other does not capture. As upstream, it also refuses a stream whose
// origins, taken nearest first, lead to one that has had its turn, since that would be copied twice.
func (r Rules) checkCycles(c *api.StreamConfig) error {
	done := map[string]bool{}
	for queue := []*api.StreamConfig{c}; len(queue) > 0; queue = queue[1:] {
		stream := queue[0]
		if done[stream.Name] {
			continue
		}
		done[stream.Name] = true
		for _, s := range Origins(stream) {
			takesOwn := s == stream.Mirror || s.FilterSubject == "" || OverlapsAny(stream.Subjects, s.FilterSubject)
			if s.In(r.Domain) && done[s.Name] && takesOwn {
				return invalid("detected cycle")
			}
			if origin := r.origin(s); origin != nil {
				queue = append(queue, origin)
			}
		}
	}
	return nil
}

// Origins returns a stream's mirror, or else its sources.
func Origins(c *api.StreamConfig) []*api.Source {
	if c.Mirror != nil {
		return []*api.Source{c.Mirror}
	}
	return c.Sources
}
