package broker

// Outlook is what a group has to hand out at one moment. Unlike GroupState, it includes deliveries
// that are not yet journaled, and so it need not wait for them.
type Outlook struct {
	// Deliveries counts every delivery. Passed is the highest sequence that the group has left behind.
	Deliveries uint64
	Passed     Seq
	// Remaining counts the messages that have yet to be handed out for the first time, and Due those
	// that may be handed out again, up to about a thousand.
	Remaining, Due uint64
	InFlight       int
	// Ready means that Take may find something.
	Ready bool
}

const maxCountedDue = 1024

// Outlook returns what the group has to hand out. Like Take, it waits for the disk only to count a
// filter's messages or to learn of one that was handed back.
func (g *Group) Outlook() (Outlook, error) {
	g.taking.Lock()
	defer g.taking.Unlock()
	if g.naksInFlight.Load() > 0 {
		g.topic.broker.Sync()
	}
	if err := g.lockCounted(); err != nil {
		return Outlook{}, err
	}
	defer g.topic.shard.mu.Unlock()
	o := Outlook{
		Deliveries: g.dispatch.deliveries, Passed: max(g.lastDelivered, g.dispatch.next-1),
		Remaining: g.remaining(), InFlight: g.inFlight(),
	}
	if now := now(); g.leases.anyDue(now) {
		for l := range g.leases.all {
			if l.deadline <= now && l.attempts > 0 && !g.leases.spent(l) {
				if o.Due++; o.Due == maxCountedDue {
					break
				}
			}
		}
	}
	g.armTimer()
	o.Ready = g.ready()
	return o, nil
}

// LeasedUntil returns when the last lease runs out, in Unix nanoseconds, or zero if nothing is in
// flight. It may wait as State does.
func (g *Group) LeasedUntil() (int64, error) {
	var until int64
	err := g.inspect(func() {
		for l := range g.leases.all {
			if l.attempts > 0 {
				until = max(until, l.deadline)
			}
		}
	})
	return until, err
}
