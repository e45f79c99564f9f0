package settings

import (
	"cmp"
	"slices"

	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/subject"
)

// checkLoops refuses a ring of sources whose filters all overlap. Upstream accepts one, but a single
// message would go round it until the disk is full. A ring that renames subjects is not judged.
func (r Rules) checkLoops(c *api.StreamConfig) error {
	// Each source is followed once, which bounds the work.
	seen := map[*api.Source]bool{}
	var leadsBack func(stream *api.StreamConfig, filters []string) bool
	leadsBack = func(stream *api.StreamConfig, filters []string) bool {
		for _, s := range Origins(stream) {
			filter := cmp.Or(s.FilterSubject, subject.AnyTail)
			renames := stream.SubjectTransform != nil || len(s.Transforms) > 0
			if seen[s] || renames || !s.In(r.Domain) || slices.ContainsFunc(filters, func(f string) bool { return !subject.Overlap(f, filter) }) {
				continue
			}
			seen[s] = true
			if origin := r.origin(s); s.Name == c.Name || origin != nil && leadsBack(origin, append(filters, filter)) {
				return true
			}
		}
		return false
	}
	if leadsBack(c, nil) {
		return invalid("detected cycle")
	}
	return nil
}
