package broker

import (
	"encoding/json"

	"example.com/tribus/internal/store/varint"
)

func (t *Topic) cutGroups(rows rowWriter) {
	for _, id := range t.deletedGroups {
		rows.Delete(withNumber(t.stateKey(partGroup), id))
		rows.Delete(withNumber(t.stateKey(partLeases), id))
	}
	t.deletedGroups = nil
	for _, g := range t.groups.byID {
		if g.configChanged && g.journaled() {
			stored := storeGroup(g.Config(), g.start)
			stored.Created, stored.Refiltered = g.created, g.refiltered
			rows.Set(withNumber(t.stateKey(partGroup), g.id), mustJSON(stored))
		}
		if g.changed && g.journaled() {
			rows.Set(withNumber(t.stateKey(partLeases), g.id), g.appendProgress(nil))
		}
		g.changed, g.configChanged = false, false
		g.leases.shrink()
	}
}

func (t *Topic) restoreGroup(id groupID, row []byte) (*Group, error) {
	stored := storedGroup{Config: new(GroupConfig)}
	if err := json.Unmarshal(row, &stored); err != nil {
		return nil, err
	}
	g := t.groups.byID[id]
	if g == nil {
		return t.addGroup(id, stored)
	}
	t.groups.remove(g)
	defer t.groups.add(g)
	g.config.Store(stored.Config)
	return g, g.begin(stored)
}

func (g *Group) appendProgress(dst []byte) []byte {
	dst = varint.AppendAll(dst, uint64(g.next), uint64(g.lastDelivered), g.deliveries, g.generation)
	var previous Seq
	for l := range g.leases.all {
		dst = varint.AppendAll(dst, uint64(l.seq-previous), uint64(l.deadline), l.firstNumber, l.key, uint64(l.attempts))
		dst = varint.AppendBool(dst, l.answered)
		previous = l.seq
	}
	return dst
}

func (g *Group) restoreProgress(row []byte) error {
	r := varint.NewReader(row)
	g.next, g.lastDelivered, g.deliveries, g.generation = Seq(r.Uint()), Seq(r.Uint()), r.Uint(), r.Uint()
	for seq := Seq(0); r.More(); {
		seq += Seq(r.Uint())
		g.leases.add(lease{seq: seq, deadline: r.Int(), firstNumber: r.Uint(), key: r.Uint(), attempts: uint32(r.Uint()), answered: r.Bool()})
	}
	return r.Err()
}
