package broker

import "example.com/tribus/internal/store/varint"

// grant is a lease that was committed for a delivery.
type grant struct {
	seq     Seq
	attempt uint32
	number  uint64
}

func (b *Batch) grant(g *Group, limit int) {
	p := b.beginForGroup(g, opGrant)
	p.data = varint.Append(p.data, limit)
}

// takeDue hands out the leases that have run out, and in an ordered group those whose key is free.
func (g *Group) takeDue(limit int, visit func(*Delivery) bool) (taken int, declined bool, err error) {
	grants, err := g.commitGrants(limit)
	if err != nil || len(grants) == 0 {
		return 0, false, err
	}
	if err := g.lockCounted(); err != nil {
		g.ungrant(grants)
		return 0, false, err
	}
	d := &Delivery{Remaining: g.remaining()}
	g.topic.shard.mu.Unlock()
	for _, gr := range grants {
		if gr.attempt == 1 {
			d.Remaining++
		}
	}

	c := g.topic.log.Cursor(0)
	defer c.Release()
	for i, gr := range grants {
		if gr.attempt == 1 {
			d.Remaining--
		}
		d.Attempt, d.Number = int(gr.attempt), gr.number
		if d.Record, err = c.Get(gr.seq); d.Record == nil && err == nil {
			continue
		}
		if err != nil || !visit(d) {
			g.ungrant(grants[i:])
			return taken, true, err
		}
		taken++
	}
	return taken, false, nil
}

func (g *Group) commitGrants(limit int) ([]grant, error) {
	var batch *Batch
	if g.Config().ordered() {
		var err error
		if batch, err = g.admit(); err != nil {
			return nil, err
		}
	}
	s := g.topic.shard
	if batch == nil {
		s.mu.Lock()
		due := g.leases.anyDue(now())
		g.armTimer()
		s.mu.Unlock()
		if !due {
			return nil, nil
		}
		batch = g.topic.broker.NewBatch()
	}

	batch.grant(g, limit)
	err := batch.Commit()
	s.mu.Lock()
	defer s.mu.Unlock()
	grants := g.dispatch.granted
	g.dispatch.granted = nil
	g.catchUp()
	return grants, err
}

// admit returns a batch that parks an ordered group's next messages, or nil if there are none. A
// message that cannot be read is an error only once everything before it is parked.
func (g *Group) admit() (*Batch, error) {
	config := g.Config()
	var fields []byte
	parked, err := g.advance(maxParked, func(d *Delivery) bool {
		fields = varint.AppendAll(fields, uint64(d.Seq), config.keyOf(d.Record))
		return true
	})
	if parked.count == 0 {
		return nil, err
	}
	batch := g.topic.broker.NewBatch()
	p := batch.beginForGroup(g, opAdmitted)
	p.data = append(varint.Append(p.data, parked.count), fields...)
	return batch, nil
}

// ungrant takes back the last grants, so that a delivery that was never made is not counted.
func (g *Group) ungrant(grants []grant) {
	g.topic.broker.commit(func(batch *Batch) {
		p := batch.beginForGroup(g, opUngrant)
		p.data = varint.Append(p.data, len(grants))
		for _, gr := range grants {
			p.data = varint.Append(p.data, gr.seq)
		}
	})
	s := g.topic.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	g.dispatch.deliveries = g.deliveries
}
