package broker

// reorder gives a group's leases the keys of its new order. A lease that now waits for its key is
// parked, so its attempts start again and an answer for it is refused.
func (a *applier) reorder(g *Group) {
	config, old := g.Config(), g.leases
	g.leases = leases{}
	g.leases.configure(config)
	for l := range old.all {
		next := *l
		if next.key = 0; next.attempts == 0 {
			next.deadline = 0
		}
		if config.ordered() {
			if r := a.get(g.topic, l.seq); r != nil {
				next.key = config.keyOf(r)
			}
		}
		if g.leases.perKey[next.key] > 0 {
			next.attempts = 0
		}
		g.leases.add(next)
	}
}
