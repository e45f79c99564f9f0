package broker

import (
	"slices"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/store/keyed"
	"example.com/tribus/internal/store/varint"
)

type shardNumber uint16

const (
	metaShard shardNumber = iota
	// volatileShard holds the topics that were asked not to outlive the process. Its commands skip
	// the journal, and its files and rows are thrown away at start.
	volatileShard
	firstDataShard

	dataShards = 8
	shardCount = firstDataShard + dataShards
	// homeShard has the topics that one node must lead together: a door's own, and NATS Streaming's.
	homeShard = firstDataShard
)

// shard is the unit of ordering: a sequence of records, and the state they lead to.
type shard struct {
	number     shardNumber
	handleBase Handle
	// journaled is the index of the last record written. The pipeline's writing stage owns it.
	journaled journal.Index

	// leadingTerm is zero unless this node leads. It and leader change only with mu held.
	leadingTerm atomic.Uint64
	leader      atomic.Pointer[string]
	appliedTerm atomic.Uint64
	// members belongs to whoever is applying the shard.
	members []byte

	mu      sync.Mutex // guards the fields below, and the shard's topics and groups
	applied journal.Index
	// issued is the last topic id in the meta shard, and the last block of handles in any other.
	issued uint64
	spent  spentIDs
	topics map[topicID]*Topic
	blocks map[blockNumber]blockOwner
	keys   *keyed.Space
	timers timers

	// What the next checkpoint must record.
	checkpointed journal.Index
	changed      []*Topic
}

func newShard(b *Broker, number shardNumber) *shard {
	s := &shard{number: number, handleBase: handleBase(number), topics: map[topicID]*Topic{}, blocks: map[blockNumber]blockOwner{}}
	s.keys = keyed.NewSpace(b.index, &s.mu)
	s.timers.init(b.index, number)
	if s.appliedTerm.Store(uint64(soleTerm)); b.options.Cluster == nil {
		s.leadingTerm.Store(uint64(soleTerm))
	}
	return s
}

func (s *shard) volatile() bool { return s.number == volatileShard }

func (s *shard) appendProgress(dst []byte) []byte {
	dst = varint.AppendBytes(varint.AppendAll(dst, uint64(s.applied), s.appliedTerm.Load(), s.issued), s.members)
	return s.spent.append(dst)
}

func (s *shard) restoreProgress(row []byte) error {
	r := varint.NewReader(row)
	s.applied = journal.Index(r.Uint())
	s.appliedTerm.Store(r.Uint())
	s.issued = r.Uint()
	if members := r.Bytes(); len(members) > 0 {
		s.members = slices.Clone(members)
	}
	s.spent, s.checkpointed = readSpentIDs(r), s.applied
	return r.Err()
}
