package broker

import (
	"cmp"
	"slices"

	"example.com/tribus/internal/store/varint"
)

// Handle names a message without its topic, for ever. It is positive: a shard (15 bits), a block
// (32) and a slot (16). Apply gives a topic a block for every 65,536 sequences.
type Handle int64

type blockNumber uint32

const (
	slotBits  = 16
	blockBits = 32
	slotMask  = 1<<slotBits - 1
)

// block says which handles stand for the sequences from base on.
type block struct {
	base   Seq
	number blockNumber
}

type blockOwner struct {
	topic *Topic
	base  Seq
}

func (t *Topic) handleIn(b block, seq Seq) Handle {
	return Handle(t.shard.number)<<(blockBits+slotBits) | Handle(b.number)<<slotBits | Handle(seq&slotMask)
}

func (a *applier) issueHandle(t *Topic, seq Seq) Handle {
	blocks := *t.blocks.Load()
	if n := len(blocks); n > 0 && blocks[n-1].base == seq&^slotMask {
		return t.handleIn(blocks[n-1], seq)
	}
	t.shard.issued++
	b := block{seq &^ slotMask, blockNumber(t.shard.issued)}
	t.addBlock(b)
	return t.handleIn(b, seq)
}

func (t *Topic) addBlock(b block) {
	blocks := append(*t.blocks.Load(), b)
	t.blocks.Store(&blocks)
	t.shard.blocks[b.number] = blockOwner{t, b.base}
}

// Handle returns the handle of a message that was read from the topic, or zero if it has gone since.
func (t *Topic) Handle(seq Seq) Handle {
	find := func() Handle {
		blocks := *t.blocks.Load()
		i, found := slices.BinarySearchFunc(blocks, seq&^slotMask, func(b block, base Seq) int { return cmp.Compare(b.base, base) })
		if !found {
			return 0
		}
		return t.handleIn(blocks[i], seq)
	}
	if h := find(); h != 0 {
		return h
	}
	// A block's first message can be read before apply has gone on to issue the block.
	t.shard.mu.Lock()
	defer t.shard.mu.Unlock()
	return find()
}

// Resolve returns the topic and sequence that a handle stands for. The message may be gone.
func (b *Broker) Resolve(h Handle) (*Topic, Seq, bool) {
	number := h >> (blockBits + slotBits)
	if number < 0 || number >= Handle(shardCount) {
		return nil, 0, false
	}
	s := b.shards[number]
	s.mu.Lock()
	defer s.mu.Unlock()
	owner, found := s.blocks[blockNumber(h>>slotBits)]
	return owner.topic, owner.base | Seq(h&slotMask), found
}

// cutBlocks records new blocks, and forgets those whose messages are all gone.
func (t *Topic) cutBlocks(rows rowWriter) {
	blocks := *t.blocks.Load()
	key := t.stateKey(partBlock)
	for _, b := range blocks[t.checkpointedBlocks:] {
		rows.Set(withNumber(key, b.number), varint.Append(nil, b.base))
	}
	first := t.log.Summary().First
	for len(blocks) > 0 && (t.Deleted() || blocks[0].base+slotMask < first) {
		rows.Delete(withNumber(key, blocks[0].number))
		delete(t.shard.blocks, blocks[0].number)
		blocks = blocks[1:]
	}
	t.blocks.Store(&blocks)
	t.checkpointedBlocks = len(blocks)
}
