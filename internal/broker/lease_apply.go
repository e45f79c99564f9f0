package broker

// applyLeased records first deliveries that have already been made.
func (a *applier) applyLeased(g *Group) {
	generation, at, number := a.in.Uint(), a.in.Int(), a.in.Uint()
	runs := make([]run, a.in.Count())
	for i := range runs {
		runs[i] = run{Seq(a.in.Uint()), a.in.Uint()}
	}
	if !a.decided(g, generation) {
		return
	}
	config, log := g.Config(), g.topic.log
	deadline := after(at, config.leaseLength(1))
	for _, r := range runs {
		whole := log.CountFrom(r.first)-log.CountFrom(r.end()) == r.length
		for seq := r.first; seq < r.end(); seq, number = seq+1, number+1 {
			// An answer for this message, or a later one, may have got here first.
			if seq < g.next {
				continue
			}
			g.next, g.lastDelivered = seq+1, max(g.lastDelivered, seq)
			if config.Acks == AckNone {
				a.consumed(g, seq)
			} else if whole || log.Has(seq) {
				g.leases.add(lease{seq: seq, deadline: deadline, firstNumber: number, attempts: 1})
			}
		}
	}
	g.deliveries = max(g.deliveries, number-1)
}

// leaseThrough records the first deliveries that an answer for seq proves were made, though a crash
// took their record: first deliveries are made in order, and no more than the group has room for.
func (a *applier) leaseThrough(g *Group, seq Seq) bool {
	config := g.Config()
	if config.ordered() || config.Acks == AckNone {
		return false
	}
	c := g.topic.log.Cursor(g.next)
	defer c.Release()
	messages := g.selection(&c, seq)
	var implied []Seq
	for r := a.read(g.topic, messages.peek); r != nil; r = a.read(g.topic, messages.peek) {
		if implied = append(implied, r.Seq); len(implied) > config.inFlightLimit() {
			return false
		}
		c.Advance()
	}
	if len(implied) == 0 || implied[len(implied)-1] != seq {
		return false
	}
	for _, seq := range implied {
		g.deliveries++
		g.leases.add(lease{seq: seq, deadline: after(a.now, config.leaseLength(1)), firstNumber: g.deliveries, attempts: 1})
	}
	g.next, g.lastDelivered = seq+1, seq
	return true
}

func (a *applier) applyAdmitted(g *Group) {
	generation := a.in.Uint()
	parked := make([]lease, a.in.Count())
	for i := range parked {
		parked[i] = lease{seq: Seq(a.in.Uint()), key: a.in.Uint()}
	}
	if !a.decided(g, generation) {
		return
	}
	for _, l := range parked {
		if g.next = l.seq + 1; g.topic.log.Has(l.seq) {
			g.leases.add(l)
		}
	}
}

// applyGrant gives up on the leases that have run out of attempts, and renews some that have not.
func (a *applier) applyGrant(g *Group) {
	limit := int(a.in.Int())
	if a.resultForGroup(g) == nil {
		return
	}
	config, ls := g.Config(), &g.leases
	// runs has the keys whose oldest message is handed out here, and whether the next may join it.
	var runs map[uint64]bool
	for l := range ls.all {
		switch {
		case l.follows:
			if open, restarted := runs[l.key]; restarted {
				l.answered, l.deadline = false, 0
				if runs[l.key] = open && limit > 0 && ls.mayGrant(l); runs[l.key] {
					limit--
					// It has not failed, so this costs it no attempt.
					a.grant(g, l, 1)
				}
			}
		case l.deadline > a.now:
		case limit == 0 && !ls.spent(l):
			if ls.maxAttempts == 0 && runs == nil {
				return // There is nothing to give up on, and dueAt has passed already.
			}
		case ls.spent(l):
			a.giveUp(g, l)
		case ls.mayGrant(l):
			limit--
			a.grant(g, l, l.attempts+1)
			if config.OrderInRuns && ls.perKey[l.key] > 1 {
				if runs == nil {
					runs = map[uint64]bool{}
				}
				runs[l.key] = true
			}
		}
	}
	ls.refresh()
}

func (a *applier) grant(g *Group, l *lease, attempt uint32) {
	g.deliveries++
	if l.attempts == 0 {
		l.firstNumber, g.lastDelivered = g.deliveries, max(g.lastDelivered, l.seq)
	}
	g.leases.setAttempts(l, attempt, after(a.now, g.Config().leaseLength(attempt)))
	if a.heard() {
		g.dispatch.granted = append(g.dispatch.granted, grant{l.seq, attempt, g.deliveries})
	}
}

func (a *applier) applyUngrant(g *Group) {
	generation := a.in.Uint()
	seqs := make([]Seq, a.in.Count())
	for i := range seqs {
		seqs[i] = Seq(a.in.Uint())
	}
	if !a.decided(g, generation) {
		return
	}
	g.deliveries -= uint64(len(seqs))
	for _, seq := range seqs {
		if l := g.leases.find(seq); l != nil && l.attempts > 0 {
			g.leases.setAttempts(l, l.attempts-1, 0)
		}
	}
	g.leases.refresh()
}

// giveUp leaves a message in its topic, unless it is moved to a dead-letter topic.
func (a *applier) giveUp(g *Group, l *lease) {
	seq, attempts := l.seq, l.attempts
	if a.deadLetter(g, seq, attempts, ReasonAttempts) != nil {
		g.leases.setDeadline(l, after(a.now, timerRetry))
		return
	}
	g.leases.end(l)
	if g.Config().DeadLetterTopic != "" {
		a.consumed(g, seq)
	}
	if a.announces {
		a.effects.gaveUp = append(a.effects.gaveUp, givenUp{g, seq, int(attempts)})
	}
}

// consumed removes a message that a group has finished with, if its topic's retention says so.
func (a *applier) consumed(g *Group, seq Seq) {
	t := g.topic
	retention := t.Config().Retention
	if retention == UntilLimits || g.volatile {
		return
	}
	if r := a.get(t, seq); r != nil && (retention == UntilOneAcks || !t.groups.anyNeeds(seq, r.Subject)) {
		a.remove(t, r)
	}
}
