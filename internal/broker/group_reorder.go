package broker

func (c *GroupConfig) sameKeys(other *GroupConfig) bool {
	return c.OrderBySubject == other.OrderBySubject && c.OrderByHeader == other.OrderByHeader &&
		c.OrderByQueue == other.OrderByQueue && c.OrderRocketMQByQueue == other.OrderRocketMQByQueue
}

// reorder gives a group's leases the keys of its new order.
func (a *applier) reorder(g *Group) {
	config, old := g.Config(), g.leases
	g.leases = leases{}
	g.leases.configure(config)
	for l := range old.all {
		if l.answered {
			continue // It was kept only to hold its place under the old key.
		}
		rekeyed := lease{seq: l.seq, deadline: l.deadline, firstNumber: l.firstNumber, attempts: l.attempts}
		if config.ordered() {
			if r := a.get(g.topic, l.seq); r != nil {
				rekeyed.key = config.keyOf(r)
			}
		}
		g.leases.add(rekeyed)
	}
}
