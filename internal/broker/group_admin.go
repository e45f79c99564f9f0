package broker

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"example.com/tribus/internal/store/varint"
)

// storedGroup is both the command that makes a group and its config row.
type storedGroup struct {
	Config     *GroupConfig
	Volatile   bool   `json:",omitempty"`
	Created    int64  `json:",omitempty"`
	Start      Seq    `json:",omitempty"`
	Earlier    []byte `json:",omitempty"`
	Deliveries uint64 `json:",omitempty"`
	Refiltered bool   `json:",omitempty"`
}

func storeGroup(config *GroupConfig, start Start) storedGroup {
	stored := storedGroup{Config: config, Start: start.Seq, Deliveries: start.Deliveries}
	if start.Earlier != nil && !start.Earlier.IsEmpty() {
		stored.Earlier, _ = start.Earlier.ToBytes() // Writing to memory cannot fail.
	}
	return stored
}

// Group returns the group with leases that has a name, or nil.
func (t *Topic) Group(name GroupName) *Group {
	t.shard.mu.Lock()
	defer t.shard.mu.Unlock()
	return t.groups.byName[name]
}

// Groups returns one door's groups with leases, in order of name.
func (t *Topic) Groups(door string) []*Group {
	t.shard.mu.Lock()
	groups := t.groups.all()
	t.shard.mu.Unlock()
	groups = slices.DeleteFunc(groups, func(g *Group) bool { return g.name.Door != door })
	slices.SortFunc(groups, func(a, b *Group) int { return strings.Compare(a.name.Name, b.name.Name) })
	return groups
}

func (t *Topic) hasVolatileGroup() bool {
	t.shard.mu.Lock()
	defer t.shard.mu.Unlock()
	return slices.ContainsFunc(t.groups.all(), func(g *Group) bool { return g.volatile })
}

// CreateGroup makes a group with leases. If the name is taken, it returns that group and ErrGroupExists.
func (t *Topic) CreateGroup(config GroupConfig, start Start) (*Group, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	// Apply cannot make these checks, since they depend on volatile groups.
	t.groupAdmin.Lock()
	defer t.groupAdmin.Unlock()
	if t.Group(config.Name) != nil {
		// Another node may have deleted it.
		if err := t.broker.Refresh(t); err != nil {
			return nil, err
		}
	}
	if g := t.Group(config.Name); g != nil {
		return g, ErrGroupExists
	}
	if t.State().Groups >= min(cmp.Or(t.Config().MaxGroups, MaxGroupsPerTopic), MaxGroupsPerTopic) {
		return nil, ErrTooManyGroups
	}

	stored := storeGroup(&config, start)
	stored.Volatile = config.Volatile && !t.shard.volatile() && !config.changesTopic(t.Config()) && t.broker.replication == nil
	err := t.broker.commit(func(batch *Batch) {
		p := batch.begin(t.shard, !stored.Volatile && !t.shard.volatile(), opCreateGroup, t.id)
		p.data = varint.AppendBytes(p.data, mustJSON(stored))
	}).Err
	if err != nil && !errors.Is(err, ErrGroupExists) {
		return nil, err
	}
	if g := t.Group(config.Name); g != nil {
		return g, err
	}
	if t.Deleted() {
		return nil, ErrTopicNotFound
	}
	return nil, ErrGroupNotFound
}

// Update changes a group's settings. It keeps its place, and what is in flight. A change of order
// also applies to those, from their next delivery.
func (g *Group) Update(config GroupConfig) error {
	if old := g.Config(); config.Name != old.Name || config.Acks != old.Acks {
		return invalid("a group's name and ack policy cannot change")
	}
	if g.volatile && config.DeadLetterTopic != "" {
		return invalid("a group that is kept in memory cannot be given a dead-letter topic")
	}
	if err := config.validate(); err != nil {
		return err
	}
	// A Take under way would go on with the old filter.
	g.taking.Lock()
	defer g.taking.Unlock()
	return g.topic.broker.commit(func(batch *Batch) {
		p := batch.beginForGroup(g, opUpdateGroup)
		p.data = varint.AppendBytes(p.data, mustJSON(config))
	}).Err
}

// Delete removes the group.
func (g *Group) Delete() error {
	g.topic.groupAdmin.Lock()
	defer g.topic.groupAdmin.Unlock()
	return g.topic.broker.commit(func(batch *Batch) { batch.beginForGroup(g, opDeleteGroup) }).Err
}

func (b *Batch) beginForGroup(g *Group, op opcode) *part {
	p := b.begin(g.topic.shard, g.journaled(), op, g.topic.id)
	p.data = varint.Append(p.data, g.id)
	return p
}

func (t *Topic) addGroup(id groupID, stored storedGroup) (*Group, error) {
	g := &Group{topic: t, id: id, name: stored.Config.Name, created: stored.Created, volatile: stored.Volatile}
	g.config.Store(stored.Config)
	g.cursor = t.log.Cursor(0)
	if err := g.begin(stored); err != nil {
		return nil, err
	}
	t.groups.add(g)
	return g, nil
}

// begin puts a group at its start. It must not be in its topic's set meanwhile.
func (g *Group) begin(stored storedGroup) error {
	g.start, g.refiltered = Start{Seq: max(stored.Start, 1), Deliveries: stored.Deliveries}, stored.Refiltered
	g.progress = progress{next: g.start.Seq, deliveries: stored.Deliveries}
	if stored.Earlier != nil {
		g.start.Earlier = roaring64.New()
		if err := g.start.Earlier.UnmarshalBinary(stored.Earlier); err != nil {
			return err
		}
		g.next = min(g.next, Seq(g.start.Earlier.Minimum()))
	}
	g.leases.configure(g.Config())
	g.dispatch.recovered = 0
	g.deliveredThrough.Store(0)
	g.restartDispatch()
	return nil
}

func (a *applier) applyCreateGroup(t *Topic) {
	stored := storedGroup{Config: new(GroupConfig)}
	a.readJSON(&stored)
	if result := a.resultFor(t); result == nil {
		return
	} else if t.groups.byName[stored.Config.Name] != nil {
		result.Err = ErrGroupExists // Another node was first.
		return
	}
	var id groupID
	if stored.Created = a.now; stored.Volatile {
		t.groups.lastVolatile++
		id = firstVolatileGroup + t.groups.lastVolatile
	} else {
		t.LastGroup++
		id = t.LastGroup
	}
	g, err := t.addGroup(id, stored)
	if err != nil {
		panic(halt{err})
	}
	a.regrouped(g)
}

// regrouped notes that a group has been made, or has new settings or a new start.
func (a *applier) regrouped(g *Group) {
	g.configChanged = true
	a.changeGroup(g)
	if a.live {
		a.effects.groups = append(a.effects.groups, g)
	}
}

func (a *applier) applyUpdateGroup(g *Group) {
	config := new(GroupConfig)
	a.readJSON(config)
	if a.resultForGroup(g) == nil {
		return
	}
	t, old := g.topic, g.Config()
	newFilter := !slices.Equal(old.Filter, config.Filter)
	t.groups.remove(g)
	g.config.Store(config)
	g.refiltered = (g.refiltered || newFilter) && g.leases.live > 0
	t.groups.add(g)
	g.leases.configure(config)
	if !config.sameKeys(old) {
		a.reorder(g)
	}
	a.regrouped(g)
	if newFilter || !config.sameKeys(old) {
		g.generation++
		g.restartDispatch()
	}
	if newFilter {
		a.releaseInterest(g, old.Filter, g.next)
	}
}

func (a *applier) applyDeleteGroup(g *Group) {
	if a.resultForGroup(g) != nil {
		g.topic.groups.remove(g)
		a.dropGroup(g)
		a.releaseInterest(g, g.reach(), g.floor())
	}
}

// dropGroup ends a group. The caller takes it out of its topic's set.
func (a *applier) dropGroup(g *Group) {
	t := g.topic
	g.deleted.Store(true)
	if g.journaled() {
		t.deletedGroups = append(t.deletedGroups, g.id)
	}
	a.regrouped(g)
}

// releaseInterest removes the messages that were kept only for a group which no longer wants them.
func (a *applier) releaseInterest(g *Group, f Filter, from Seq) {
	if !g.volatile && g.topic.Config().Retention == UntilAllAck {
		a.removeUnneeded(g.topic, f, from, func(*Record) bool { return true })
	}
}

// passedByAnyGroup reports whether a group that could have had a message is beyond it.
func (t *Topic) passedByAnyGroup(r *Record) bool {
	for _, g := range t.groups.byID {
		if !g.volatile && r.Seq < g.next && g.Config().Filter.Matches(r.Subject) {
			return true
		}
	}
	return false
}

// removeUnneeded removes the expendable messages that no group needs, or every message if there is no group.
func (a *applier) removeUnneeded(t *Topic, f Filter, from Seq, expendable func(*Record) bool) {
	if !slices.ContainsFunc(t.groups.all(), func(g *Group) bool { return !g.volatile }) {
		a.clear(t)
		return
	}
	a.each(t, f, from, never, func(r *Record) bool {
		if !t.groups.anyNeeds(r.Seq, r.Subject) && expendable(r) {
			a.remove(t, r)
		}
		return true
	})
}
