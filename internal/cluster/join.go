package cluster

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// A node that is no member asks all its peers, again and again. Any member can admit it. If all of them
// answer that they have never been in a cluster, one founds it: the one that brings a single node's
// data, or else the first by name. A majority would not do: two nodes that lost their disks would then
// start afresh while the third, which has everything, was away.
const (
	joinService = "join"
	joinTimeout = 5 * time.Second
)

// An applicant is a node that is no member, as it describes itself.
type applicant struct {
	Name, Address, Disk string
	// Cluster is the one that it was in before its data was set aside, if it knows.
	Cluster            string
	Rejoining, HasData bool
	Peers              []string
}

// A joinAnswer has one of its fields.
type joinAnswer struct {
	Admission *admission `json:",omitempty"`
	Applicant *applicant `json:",omitempty"`
	// Refusal is final.
	Refusal string `json:",omitempty"`
}

var errLookingForPeers = errors.New("looking for the other nodes")

func (n *Node) application() applicant {
	id := n.currentIdentity()
	return applicant{
		Name: id.Name, Address: n.options.Peers[id.Name], Disk: id.Disk, Cluster: id.Cluster,
		Rejoining: id.Rejoining, HasData: n.hasData, Peers: slices.Sorted(maps.Keys(n.options.Peers)),
	}
}

// join returns once the node is a member, or never will be.
func (n *Node) join() error {
	var reportedAt time.Time
	for attempt := 1; ; attempt++ {
		admitted, err := n.apply()
		if err == nil {
			return n.accept(*admitted)
		}
		if errors.Is(err, ErrNotAMember) {
			return err
		}
		n.mu.Lock()
		n.waitingFor = err
		n.mu.Unlock()
		const quickAttempts = 20
		if attempt >= quickAttempts && time.Since(reportedAt) > time.Minute {
			reportedAt = time.Now()
			n.logger.Warn("this node is not in a cluster yet", "why", err)
		}
		if !sleep(n.ctx, min(time.Duration(attempt)*5*time.Millisecond, maxRedialDelay)) {
			return n.ctx.Err()
		}
	}
}

func (n *Node) accept(admitted admission) error {
	if err := n.changeIdentity(func(id *identity) { id.admission = admitted }); err != nil {
		return err
	}
	if err := n.openLogs(admitted); err != nil {
		return err
	}
	n.becomeMember(admitted)
	n.logger.Info("joined the cluster", "cluster", admitted.Cluster, "member", admitted.ID)
	return nil
}

// apply asks every peer once.
func (n *Node) apply() (*admission, error) {
	own := n.application()
	answers, failures := make([]joinAnswer, len(own.Peers)), make([]error, len(own.Peers))
	ctx, cancel := context.WithTimeout(n.ctx, joinTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for i, name := range own.Peers {
		if name == own.Name {
			answers[i].Applicant = &own
			continue
		}
		asking.Go(func() {
			response, err := n.options.Network.Call(ctx, name, joinService, mustJSON(own))
			if err == nil {
				err = json.Unmarshal(response, &answers[i])
			}
			if err != nil {
				failures[i] = fmt.Errorf("node %q: %w", name, err)
			} else if answers[i].Admission != nil {
				cancel()
			}
		})
	}
	asking.Wait()
	var applicants []applicant
	for i, a := range answers {
		switch {
		case a.Admission != nil:
			return a.Admission, nil
		case a.Refusal != "":
			failures[i] = fmt.Errorf("%w: %s", ErrNotAMember, a.Refusal)
		case a.Applicant != nil:
			applicants = append(applicants, *a.Applicant)
		}
	}
	if len(applicants) < len(own.Peers) {
		return nil, errors.Join(append(failures, errLookingForPeers)...)
	}
	return n.found(own, applicants)
}

// found makes a cluster of applicants, in order of name, if it falls to this one to do so.
func (n *Node) found(own applicant, applicants []applicant) (*admission, error) {
	founder := applicants[0]
	r := &roster{Version: 1, NextID: 1}
	for _, a := range applicants {
		switch {
		case a.Rejoining:
			return nil, fmt.Errorf("node %q has been in a cluster, and none of the peers is in one now", a.Name)
		case !slices.Equal(a.Peers, own.Peers):
			return nil, fmt.Errorf("the nodes of a new cluster must name the same peers, but %q has %q and %q has %q", a.Name, a.Peers, own.Name, own.Peers)
		case a.HasData && founder.HasData && a.Name != founder.Name:
			return nil, fmt.Errorf("nodes %q and %q both have data, and a cluster can begin with that of one only: give the others empty directories", founder.Name, a.Name)
		case a.HasData:
			founder = a
		}
		r.Members = append(r.Members, member{Name: a.Name, Address: a.Address, ID: r.NextID, Disk: a.Disk})
		r.NextID++
	}
	if founder.Name != own.Name {
		return nil, fmt.Errorf("waiting for node %q to found the cluster", founder.Name)
	}
	admitted := &admission{Cluster: rand.Text()[:16], ID: r.staying(own.Name).ID, Roster: r, Bases: map[Shard]uint64{}}
	for _, replica := range n.replicas {
		at, _ := replica.log.position()
		admitted.Bases[replica.shard] = at.index + 1
	}
	return admitted, nil
}

func (n *Node) answerJoin(ctx context.Context, from string, request []byte) ([]byte, error) {
	var a applicant
	if err := json.Unmarshal(request, &a); err != nil || a.Name != from {
		return nil, errors.New("the request to join cannot be read")
	}
	if n.id.Load() == 0 {
		return mustJSON(joinAnswer{Applicant: new(n.application())}), nil
	}
	own := n.currentIdentity()
	switch {
	case a.Cluster != "" && a.Cluster != own.Cluster:
		return mustJSON(joinAnswer{Refusal: fmt.Sprintf("node %q belongs to another cluster: %s, not %s", a.Name, a.Cluster, own.Cluster)}), nil
	case a.HasData:
		return mustJSON(joinAnswer{Refusal: fmt.Sprintf("node %q has data of its own, and the cluster exists already: give it an empty directory", a.Name)}), nil
	}
	if !isAdmitted(n.roster.Load(), a) {
		if err := n.changeRoster(ctx, func(r *roster) error { return n.admit(r, a) }); err != nil {
			return nil, err
		}
	}
	r := n.roster.Load()
	if !isAdmitted(r, a) {
		return nil, errRosterMoved
	}
	admitted := admission{Cluster: own.Cluster, ID: r.staying(a.Name).ID, Roster: r}
	// The founders of an empty cluster begin alike. Anyone else begins with snapshots.
	if own.Bases != nil && own.Roster.byID(admitted.ID) != nil && slices.Max(slices.Collect(maps.Values(own.Bases))) == 1 {
		admitted.Roster, admitted.Bases = own.Roster, own.Bases
	}
	return mustJSON(joinAnswer{Admission: &admitted}), nil
}

// isAdmitted reports whether an id is waiting for the applicant's disk, and has not been used.
func isAdmitted(r *roster, a applicant) bool {
	m := r.staying(a.Name)
	return m != nil && m.Disk == a.Disk && m.Boot == boot{}
}

// admit gives an applicant a new id, in place of any that its name had.
func (n *Node) admit(r *roster, a applicant) error {
	old := r.staying(a.Name)
	switch {
	case isAdmitted(r, a):
		return errNoChange
	case old == nil:
		return fmt.Errorf("the cluster has no node %q: add it with \"tribus cluster add\"", a.Name)
	case old.ID == n.id.Load() || n.links.contactWith(old.ID).live():
		return fmt.Errorf("node %q is running already", a.Name)
	}
	joined := member{Name: a.Name, Address: old.Address, Former: old.Former, ID: r.NextID, Disk: a.Disk, Draining: old.Draining}
	if old.ID == 0 {
		joined.Address = a.Address // The operator's may be a translated one, and is not stale.
	}
	joined.moveTo(a.Address)
	r.NextID++
	if old.ID == 0 {
		*old = joined
	} else {
		old.Leaving = true
		r.Members = append(r.Members, joined)
	}
	return nil
}
