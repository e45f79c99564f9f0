package cluster

// requests are those of this node that a shard has yet to end. The node's mutex guards them.
type requests struct {
	proposals
	reads
	// These count since the shard had a leader, since it began to fetch a snapshot, and since a request
	// last ended.
	leaderlessTicks, fetchingTicks, stalledTicks int
}

// Submit hands requests over, to take effect in this order within each shard. It never waits, so the
// caller must bound how many are under way. Lazy ones wait a moment for company. Even with none, a
// round follows. If the node has stopped, Submit takes none and returns false.
func (n *Node) Submit(lazy bool, requests ...Request) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.stopped {
		return false
	}
	for _, request := range requests {
		r := n.byShard[request.Shard]
		switch {
		case request.Data != nil:
			r.queue = append(r.queue, proposal{Request: request})
		case request.Index != 0:
			r.behind = append(r.behind, request)
			signal(n.applier.wake)
		default:
			r.unasked = append(r.unasked, request)
		}
	}
	if len(requests) == 0 {
		n.applier.nudged = true
		signal(n.applier.wake)
	}
	switch {
	case !lazy:
		signal(n.loop.wake) // Even with none, since the caller may be waiting behind lazy ones.
	case !n.lazyArmed:
		n.lazyArmed = true
		n.lazy.Reset(lazyDelay)
	}
	return true
}

// answer needs the node's mutex held.
func (n *Node) answer(request Request, err error) {
	n.answers = append(n.answers, Answer{request.Ticket, err})
	signal(n.applier.wake)
}

func (r *replica) hasRequests() bool {
	return len(r.queue)+len(r.unasked)+len(r.asked)+len(r.behind) > 0
}

func (r *replica) tickRequests() {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	r.leaderlessTicks++
	r.stalledTicks++
	r.unansweredTicks++
	r.unconfirmedTicks++
	if r.view.leader != 0 {
		r.leaderlessTicks = 0
	}
	if r.fetchingTicks++; r.fetching == nil {
		r.fetchingTicks = 0
	}
	// A leader waits for its disk as a single node does. Without a majority it soon leads no more.
	if !r.hasRequests() || r.view.leading {
		r.stalledTicks = 0
	}
}

// leaderChanged needs the node's mutex held.
func (r *replica) leaderChanged() {
	if r.view.leader != 0 {
		r.leaderlessTicks = 0
	}
	r.dropStaleDecisions()
	r.unconfirmedTicks = resendTicks
}

const resendTicks = int(resendAfter / tick)

// sendRequests passes on what is waiting, if there is a leader to take it. While a snapshot is being
// fetched nothing could end, and the caller's later requests to other shards would wait as well.
func (r *replica) sendRequests() {
	r.node.mu.Lock()
	defer r.node.mu.Unlock()
	switch {
	case !r.hasRequests():
	case max(r.leaderlessTicks, r.fetchingTicks) >= int(leaderlessPatience/tick) || r.stalledTicks >= int(silentPatience/tick):
		r.giveUp()
	case r.view.leader != 0 && r.fetching == nil:
		r.sendProposals()
		r.sendReads()
	}
}

// giveUp needs the node's mutex held.
func (r *replica) giveUp() {
	r.dropProposals(func(*proposal, bool) bool { return true })
	for _, list := range [][]Request{r.behind, r.asked, r.unasked} {
		for _, request := range list {
			r.node.answer(request, ErrUnavailable)
		}
	}
	r.behind, r.asked, r.unasked, r.stalledTicks = nil, nil, nil, 0
}
