package broker

import (
	"cmp"
	"maps"
	"slices"
)

// groupSet is a topic's groups with leases, arranged so that a message reaches those that select it
// without a look at the rest.
type groupSet struct {
	byID   map[groupID]*Group
	byName map[GroupName]*Group
	// Each group is in one of these three.
	unfiltered []*Group
	bySubject  map[string][]*Group
	others     []*Group
	// lasting are those that count for KeepUnconsumed.
	lasting      []*Group
	lastVolatile groupID
}

// firstVolatileGroup starts a range of ids apart from the journaled ones, which replay must reproduce.
const firstVolatileGroup groupID = 1 << 32

func (s *groupSet) add(g *Group) {
	if s.byID == nil {
		s.byID, s.byName, s.bySubject = map[groupID]*Group{}, map[GroupName]*Group{}, map[string][]*Group{}
	}
	s.byID[g.id], s.byName[g.name] = g, g
	s.edit(g, func(list []*Group) []*Group { return append(list, g) })
}

// remove must see the settings that add saw.
func (s *groupSet) remove(g *Group) {
	delete(s.byID, g.id)
	// After a snapshot, a later group can have the name already.
	if s.byName[g.name] == g {
		delete(s.byName, g.name)
	}
	s.edit(g, func(list []*Group) []*Group {
		return slices.DeleteFunc(list, func(other *Group) bool { return other == g })
	})
}

func (s *groupSet) edit(g *Group, change func([]*Group) []*Group) {
	if !g.volatile && !g.Config().Transient {
		s.lasting = change(s.lasting)
	}
	subject, isLiteral := literal(g.reach())
	switch {
	case g.selectsAll():
		s.unfiltered = change(s.unfiltered)
	case !isLiteral:
		s.others = change(s.others)
	default:
		key := string(subject)
		if s.bySubject[key] = change(s.bySubject[key]); len(s.bySubject[key]) == 0 {
			delete(s.bySubject, key)
		}
	}
}

// all returns the groups in the order they were made.
func (s *groupSet) all() []*Group {
	return slices.SortedFunc(maps.Values(s.byID), func(a, b *Group) int { return cmp.Compare(a.id, b.id) })
}

// filtered returns the groups that may select a subject, other than those that select all.
func (s *groupSet) filtered(subject []byte) [2][]*Group {
	if len(s.bySubject) == 0 {
		return [2][]*Group{nil, s.others}
	}
	return [2][]*Group{s.bySubject[string(subject)], s.others}
}

func (s *groupSet) candidates(subject []byte) [3][]*Group {
	filtered := s.filtered(subject)
	return [3][]*Group{s.unfiltered, filtered[0], filtered[1]}
}

// anyNeeds reports whether a journaled group has yet to finish with a message.
func (s *groupSet) anyNeeds(seq Seq, subject []byte) bool {
	for _, list := range s.candidates(subject) {
		for _, g := range list {
			if !g.volatile && g.needs(seq, subject) {
				return true
			}
		}
	}
	return false
}

// countForGroups tells the filtered groups that select it of a new message.
func (a *applier) countForGroups(t *Topic, r *Record) {
	for _, list := range t.groups.filtered(r.Subject) {
		for _, g := range list {
			d := &g.dispatch
			if r.Seq < d.next || !g.selects(r.Seq, r.Subject) {
				continue
			}
			if d.counted && d.remaining == 0 {
				d.nothingBelow = r.Seq
			}
			d.remaining++
			a.poke(g)
		}
	}
}

// discountForGroups tells groups of a message that was removed.
func (a *applier) discountForGroups(t *Topic, seq Seq, subject []byte) {
	for _, list := range t.groups.candidates(subject) {
		for _, g := range list {
			if l := g.leases.find(seq); l != nil {
				g.leases.end(l)
				a.changeGroup(g)
			}
			if d := &g.dispatch; seq < d.next || g.selectsAll() || !g.selects(seq, subject) {
				continue
			} else if d.reading {
				d.removed = append(d.removed, seq)
			} else {
				d.remaining--
			}
		}
	}
}

// removedOldest tells groups that messages went from the start of the topic, unread.
func (a *applier) removedOldest(t *Topic) {
	first := t.log.Summary().First
	for _, g := range t.groups.byID {
		for l := g.leases.first(); l != nil && l.seq < first; l = g.leases.first() {
			g.leases.end(l)
			a.changeGroup(g)
		}
		if g.dispatch.next < first {
			g.dispatch.recount()
		}
	}
}

// changeGroup notes that a group's progress has changed.
func (a *applier) changeGroup(g *Group) {
	g.changed = true
	a.poke(g)
}
