package cluster

import (
	"encoding/json"
	"slices"

	"go.etcd.io/raft/v3/raftpb"
)

// memberID is a member's id in every Raft group. It is never reused.
type memberID = uint64

// A member is one disk's part in the cluster.
type member struct {
	Name, Address string
	// Former are the last few addresses that its name has left.
	Former []string `json:",omitempty"`
	// ID is zero for a node that has been added, and has yet to join.
	ID   memberID `json:",omitempty"`
	Disk string   `json:",omitempty"`
	// Boot is the last start that the member announced.
	Boot boot `json:",omitzero"`
	// Draining members lead nothing. Leaving ones are being taken out of the shards, and then go.
	Draining bool `json:",omitempty"`
	Leaving  bool `json:",omitempty"`
}

func (m *member) moveTo(address string) {
	const remembered = 8
	if address != m.Address {
		m.Former = slices.Concat(m.Former[max(len(m.Former)+1-remembered, 0):], []string{m.Address})
		m.Address = address
	}
}

// A roster says who should be in the cluster. Each shard's leader brings its group into line with it.
// One that has been published never changes.
type roster struct {
	Version uint64
	NextID  memberID
	Members []member
}

func (r *roster) byID(id memberID) *member {
	return r.find(func(m *member) bool { return m.ID == id && id != 0 })
}

// staying returns the member that has a name and is not leaving.
func (r *roster) staying(name string) *member {
	return r.find(func(m *member) bool { return m.Name == name && !m.Leaving })
}

func (r *roster) find(match func(*member) bool) *member {
	for i := range r.Members {
		if match(&r.Members[i]) {
			return &r.Members[i]
		}
	}
	return nil
}

// dismissed is false for an id that is newer than the roster, so it is safe to ask an old one.
func (r *roster) dismissed(id memberID) bool { return id < r.NextID && r.byID(id) == nil }

func (r *roster) unwanted(id memberID) bool {
	m := r.byID(id)
	return m != nil && m.Leaving || r.dismissed(id)
}

// membership is what Position.Members holds, as JSON. One that has been published never changes.
type membership struct {
	Voters   []memberID
	Learners []memberID `json:",omitempty"`
	// Roster is in shard zero only.
	Roster *roster `json:",omitempty"`
}

func parseMembership(stored []byte) (m membership, err error) {
	if stored != nil {
		err = json.Unmarshal(stored, &m)
	}
	return m, err
}

func (m membership) has(id memberID) bool {
	return slices.Contains(m.Voters, id) || slices.Contains(m.Learners, id)
}

func (m membership) confState() *raftpb.ConfState {
	return raftpb.EnsureConfState(&raftpb.ConfState{Voters: slices.Clone(m.Voters), Learners: slices.Clone(m.Learners)})
}

// after returns the membership that a change leads to, as Raft will have it.
func (m membership) after(change *raftpb.ConfChange) membership {
	id := change.GetNodeId()
	without := func(ids []memberID) []memberID {
		return slices.DeleteFunc(slices.Clone(ids), func(other memberID) bool { return other == id })
	}
	m.Voters, m.Learners = without(m.Voters), without(m.Learners)
	switch change.GetType() {
	case raftpb.ConfChangeAddNode:
		m.Voters = append(m.Voters, id)
	case raftpb.ConfChangeAddLearnerNode:
		m.Learners = append(m.Learners, id)
	}
	return m
}

func mustJSON(v any) []byte {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return encoded
}
