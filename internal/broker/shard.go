package broker

import (
	"sync"

	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/store/keyed"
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
)

// shard is the unit of ordering: a sequence of records, and the state they lead to.
type shard struct {
	number     shardNumber
	handleBase Handle
	// journaled is the index of the last record written. The pipeline's writing stage owns it.
	journaled journal.Index

	mu      sync.Mutex // guards the fields below, and the shard's topics and groups
	applied journal.Index
	// issued is the last topic id in the meta shard, and the last block of handles in any other.
	issued uint64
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
	return s
}

func (s *shard) volatile() bool { return s.number == volatileShard }
