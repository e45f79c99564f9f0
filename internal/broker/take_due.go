package broker

import "example.com/tribus/internal/store/varint"

// grant is a lease that was committed for a delivery.
type grant struct {
	seq     Seq
	attempt uint32
	number  uint64
}

func (b *Batch) grant(g *Group, term uint64, limit int) {
	p := b.beginForGroup(g, opGrant)
	p.data, p.term = varint.Append(p.data, limit), term
}

// takeDue hands out the leases that have run out, and in an ordered group those whose key is free.
func (g *Group) takeDue(limit int, visit func(*Delivery) bool) (taken int, declined bool, err error) {
	grants, on, err := g.commitGrants(limit)
	if err != nil || len(grants) == 0 {
		return 0, false, err
	}
	if err := g.lockCounted(); err != nil {
		g.ungrant(grants, on)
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
			g.ungrant(grants[i:], on)
			return taken, true, err
		}
		taken++
	}
	return taken, false, nil
}

func (g *Group) commitGrants(limit int) (grants []grant, on basis, err error) {
	var batch *Batch
	if g.Config().ordered() {
		if batch, on, err = g.admit(); err != nil {
			return nil, on, err
		}
	}
	s := g.topic.shard
	if batch == nil {
		s.mu.Lock()
		due := g.leases.anyDue(now())
		on = g.basis()
		g.armTimer()
		s.mu.Unlock()
		if !due || on.term == 0 {
			return nil, on, nil
		}
		batch = g.topic.broker.NewBatch()
	}
	batch.grant(g, on.term, limit)
	err = batch.Commit()
	s.mu.Lock()
	defer s.mu.Unlock()
	grants, g.dispatch.granted = g.dispatch.granted, nil
	g.catchUp()
	if isPassing(err) && g.topic.broker.replication != nil {
		err = nil // Those who wait are woken when there is a leader again.
	}
	return grants, on, err
}

// admit returns a batch that parks an ordered group's next messages, or nil if there are none. A
// message that cannot be read is an error only once everything before it is parked.
func (g *Group) admit() (*Batch, basis, error) {
	config := g.Config()
	var fields []byte
	parked, err := g.advance(maxParked, func(d *Delivery) bool {
		fields = varint.AppendAll(fields, uint64(d.Seq), config.keyOf(d.Record))
		return true
	})
	if parked.count == 0 {
		return nil, parked.basis, err
	}
	batch := g.topic.broker.NewBatch()
	p := batch.beginDecision(g, opAdmitted, parked.basis)
	p.data = append(varint.Append(p.data, parked.count), fields...)
	return batch, parked.basis, nil
}

// ungrant takes back the last grants, so that a delivery that was never made is not counted.
func (g *Group) ungrant(grants []grant, on basis) {
	g.topic.broker.commit(func(batch *Batch) {
		p := batch.beginDecision(g, opUngrant, on)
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
