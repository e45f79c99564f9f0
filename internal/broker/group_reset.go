package broker

import "example.com/tribus/internal/store/varint"

// Reset makes a group begin again at a start, with its settings and nothing in flight.
func (g *Group) Reset(start Start) error {
	// A Take under way would go on from the old place.
	g.taking.Lock()
	defer g.taking.Unlock()
	return g.topic.broker.commit(func(batch *Batch) {
		p := batch.beginForGroup(g, opResetGroup)
		p.data = varint.AppendBytes(p.data, mustJSON(storeGroup(nil, start)))
	}).Err
}

func (a *applier) applyResetGroup(g *Group) {
	var stored storedGroup
	a.readJSON(&stored)
	if a.resultForGroup(g) == nil {
		return
	}
	reach, floor := g.reach(), g.floor()
	g.topic.groups.remove(g)
	if err := g.begin(stored); err != nil {
		panic(halt{err})
	}
	g.topic.groups.add(g)
	g.generation++
	a.regrouped(g)
	a.releaseInterest(g, reach, floor)
}
