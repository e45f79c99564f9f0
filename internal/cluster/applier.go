package cluster

import (
	"encoding/json"
	"math"
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"example.com/tribus/internal/turn"
)

// applier hands committed entries, changes of leader and answers to the machine, in rounds.
type applier struct {
	node  *Node
	wake  chan struct{}
	pulse pulse

	// The node's mutex guards these.
	queue  []task
	nudged bool

	// turn guards the rest, and is held while the machine applies.
	turn     turn.Lock
	stopping bool
	round    Round
	// reached is where the round in hand leaves the shards that it has entries for.
	reached map[*replica]progress
}

type progress struct {
	at      point
	members membership
}

func (a *applier) add(tasks []task) {
	a.node.mu.Lock()
	a.queue = append(a.queue, tasks...)
	a.node.mu.Unlock()
	signal(a.wake)
}

func (a *applier) run() {
	n := a.node
	for {
		select {
		case <-a.wake:
			if err := a.applyQueued(false); err != nil {
				n.fail(err)
			}
		case <-n.ctx.Done():
			_ = a.applyQueued(true) // It has no entry that could fail.
			return
		}
	}
}

func (a *applier) applyQueued(stopping bool) error {
	a.turn.Lock()
	defer a.turn.Unlock()
	n := a.node
	n.mu.Lock()
	tasks, nudged := a.queue, a.nudged
	a.queue, a.nudged, a.stopping = nil, false, stopping
	if stopping {
		tasks = nil
		for _, r := range n.replicas {
			r.giveUp()
		}
	}
	for _, t := range tasks {
		a.take(t.replica, t.message.Entries)
	}
	a.round.Answers, n.answers = append(a.round.Answers, n.answers...), nil
	for _, r := range n.replicas {
		a.noteLeader(r)
		if len(r.behind) > 0 {
			a.round.Answers = r.endReads(a.round.Answers, a.progressOf(r).at.index)
		}
	}
	n.mu.Unlock()
	if err := a.finish(nudged); err != nil {
		return err
	}
	n.respond(tasks)
	return nil
}

func (a *applier) progressOf(r *replica) progress {
	p, begun := a.reached[r]
	if !begun {
		p.at, p.members = r.log.position()
	}
	return p
}

func (a *applier) reach(r *replica, p progress) {
	if a.reached == nil {
		a.reached = map[*replica]progress{}
	}
	a.reached[r] = p
}

// take adds entries to the round. It needs the node's mutex held.
func (a *applier) take(r *replica, entries []*raftpb.Entry) {
	p := a.progressOf(r)
	for _, e := range entries {
		if e.GetIndex() <= p.at.index {
			continue // A snapshot has covered it.
		}
		p.at = pointOf(e)
		entry := Entry{Position: Position{Shard: r.shard, Index: p.at.index, Term: p.at.term}, Ticket: r.applied(e), Led: p.at.term == r.ledTerm}
		switch change := changeIn(e); {
		case change != nil:
			p.members = p.members.after(change)
			entry.Members = mustJSON(p.members)
		case len(e.Data) == 0:
		case e.Data[0] == kindRoster:
			var outcome error
			p.members, outcome = withRoster(p.members, e.Data[entryHeaderBytes+TimeBytes:])
			if entry.Ticket != nil {
				a.round.Answers = append(a.round.Answers, Answer{entry.Ticket, outcome})
			}
			entry.Members, entry.Ticket = mustJSON(p.members), nil
		default:
			entry.Data = e.Data[entryHeaderBytes:]
		}
		a.round.Entries = append(a.round.Entries, entry)
	}
	a.reach(r, p)
}

// withRoster takes a roster only if it was made from the current one.
func withRoster(m membership, encoded []byte) (membership, error) {
	next := new(roster)
	if json.Unmarshal(encoded, next) != nil || next.Version != m.Roster.Version+1 {
		return m, errRosterMoved
	}
	m.Roster = next
	return m, nil
}

// noteLeader needs the node's mutex held.
func (a *applier) noteLeader(r *replica) {
	now := Leadership{Shard: r.shard}
	if !a.stopping && r.view.leader != 0 && r.appliedTerm == r.view.term {
		now.Leader = a.node.links.nameOf(r.view.leader)
		if r.view.leading {
			now.Term = r.view.term
		}
	}
	if now.Leader != r.published.Leader || now.Term != r.published.Term {
		r.published = now
		a.round.Leaders = append(a.round.Leaders, now)
	}
}

// finish gives the round to the machine, and only then lets anyone else know of it.
func (a *applier) finish(always bool) (err error) {
	n, round := a.node, &a.round
	var own []Answer
	round.Answers = slices.DeleteFunc(round.Answers, func(answer Answer) bool {
		_, isOwn := answer.Ticket.(ownTicket)
		if isOwn {
			own = append(own, answer)
		}
		return isOwn
	})
	if always || len(round.Entries)+len(round.Leaders)+len(round.Answers) > 0 {
		a.pulse.begin()
		err = n.machine.Apply(round)
		a.pulse.end()
	}
	for r, p := range a.reached {
		if err == nil {
			r.advance(p)
		}
	}
	for _, answer := range own {
		answer.Ticket.(ownTicket) <- answer.Err
	}
	clear(a.reached)
	clear(round.Entries)
	clear(round.Answers)
	*round = Round{Entries: round.Entries[:0], Answers: round.Answers[:0]}
	return err
}

// advance notes that the machine has reached a position.
func (r *replica) advance(p progress) {
	r.log.setPosition(p.at, p.members)
	r.node.adoptRoster(p.members.Roster)
}

// found gives a shard the first position of a new cluster, unless a checkpoint has that already. Every
// founding member does the same, so none needs to hear of it from another.
func (a *applier) found(r *replica, admitted admission) error {
	base, founding := admitted.Bases[r.shard]
	if _, members := r.log.position(); !founding || members.Voters != nil {
		return nil
	}
	p := progress{at: point{base, foundingTerm}}
	for _, m := range admitted.Roster.Members {
		p.members.Voters = append(p.members.Voters, m.ID)
	}
	if r.shard == 0 {
		p.members.Roster = admitted.Roster
	}
	a.round.Entries = append(a.round.Entries, Entry{Position: Position{r.shard, base, foundingTerm, mustJSON(p.members)}})
	a.reach(r, p)
	return a.finish(false)
}

// foundingTerm is also the term of a single node's records.
const foundingTerm = 1

// replay applies the entries that are known to be committed, before there is a Raft group.
func (a *applier) replay() error {
	for _, r := range a.node.replicas {
		at, members := r.log.position()
		r.advance(progress{at, members})
		state, _, _ := r.log.InitialState()
		entries, err := r.log.Entries(at.index+1, state.GetCommit()+1, math.MaxUint64)
		if err != nil {
			return err
		}
		a.node.mu.Lock()
		r.appliedTerm = at.term
		a.take(r, entries)
		a.node.mu.Unlock()
		if err := a.finish(false); err != nil {
			return err
		}
	}
	return nil
}
