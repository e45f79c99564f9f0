package router

import (
	"bytes"
	"slices"
	"strings"
)

// match is the result of the latest lookup, kept because messages come in runs
// on one subject.
type match struct {
	subject    []byte
	generation uint64
	nodes      []*node
	groups     []*queueGroup // of all nodes; those of one name are adjacent
	remotes    []*remote     // likewise, in the order of the groups, after the plain ones
}

// update makes m the match for subj.
func (m *match) update(r *Router, subj []byte) {
	generation := r.generation.Load()
	if generation == m.generation && bytes.Equal(subj, m.subject) {
		return
	}
	m.generation = generation
	m.subject = append(m.subject[:0], subj...)
	m.nodes = r.index.match(m.nodes[:0], subj)
	m.groups, m.remotes = m.groups[:0], m.remotes[:0]
	mixed := false
	for _, n := range m.nodes {
		if groups := n.groups.load(); groups != nil {
			mixed = len(m.groups) > 0
			m.groups = append(m.groups, groups...)
		}
		if remotes := n.remotes.load(); remotes != nil {
			m.remotes = append(m.remotes, remotes...)
		}
	}
	if len(m.remotes) > 0 {
		mixed = true
		slices.SortFunc(m.remotes, func(a, b *remote) int { return strings.Compare(a.queue, b.queue) })
	}
	if mixed {
		slices.SortFunc(m.groups, func(a, b *queueGroup) int { return strings.Compare(a.name, b.name) })
	}
}
