package broker

import (
	"cmp"
	"slices"
	"sync/atomic"

	"example.com/tribus/internal/store/journal"
	"example.com/tribus/internal/store/varint"
)

// Handle names a message without its topic, for ever. It is positive: a shard (15 bits), a block
// (32) and a slot (16). Apply gives each of a topic's two logs a block for every 65,536 sequences,
// so a held message gets a new handle when it is released.
type Handle int64

type blockNumber uint32

const (
	slotBits   = 16
	slotMask   = 1<<slotBits - 1
	shardShift = slotBits + 32
)

// handleBase returns the part that all of a shard's handles share.
func handleBase(number shardNumber) Handle { return Handle(number) << shardShift }

// volatileHandleBase differs from one start to the next, since each begins a new journal file. The
// volatile shard counts its blocks afresh, and a handle from before must not name a new message.
func volatileHandleBase(file journal.FileNumber) Handle {
	const starts = 1 << 14
	return handleBase(shardNumber(starts + file%starts))
}

// block says which handles stand for the sequences from base on.
type block struct {
	base   Seq
	number blockNumber
}

// blocks is those of one log, oldest first.
type blocks struct {
	topic *Topic
	held  bool
	list  atomic.Pointer[[]block]
	// checkpointed counts those that the index has. The shard's mutex guards it.
	checkpointed int
}

type blockOwner struct {
	blocks *blocks
	base   Seq
}

func (bs *blocks) init(t *Topic, held bool) {
	bs.topic, bs.held = t, held
	bs.forget()
}

func (bs *blocks) forget() {
	bs.list.Store(new([]block))
	bs.checkpointed = 0
}

func (bs *blocks) handleIn(b block, seq Seq) Handle {
	return bs.topic.shard.handleBase | Handle(b.number)<<slotBits | Handle(seq&slotMask)
}

// issue is for apply, and returns the handle of the log's newest message.
func (bs *blocks) issue(seq Seq) Handle {
	list := *bs.list.Load()
	if n := len(list); n > 0 && list[n-1].base == seq&^slotMask {
		return bs.handleIn(list[n-1], seq)
	}
	s := bs.topic.shard
	s.issued++
	b := block{seq &^ slotMask, blockNumber(s.issued)}
	bs.add(b)
	return bs.handleIn(b, seq)
}

func (bs *blocks) add(b block) {
	list := append(*bs.list.Load(), b)
	bs.list.Store(&list)
	bs.topic.shard.blocks[b.number] = blockOwner{bs, b.base}
}

func (bs *blocks) find(seq Seq) Handle {
	list := *bs.list.Load()
	i, found := slices.BinarySearchFunc(list, seq&^slotMask, func(b block, base Seq) int { return cmp.Compare(b.base, base) })
	if !found {
		return 0
	}
	return bs.handleIn(list[i], seq)
}

func (bs *blocks) handle(seq Seq) Handle {
	if h := bs.find(seq); h != 0 {
		return h
	}
	// A block's first message can be read before apply has gone on to issue the block.
	bs.topic.shard.mu.Lock()
	defer bs.topic.shard.mu.Unlock()
	return bs.find(seq)
}

// Handle returns the handle of a message that was read from the topic, or zero if it has gone since.
func (t *Topic) Handle(seq Seq) Handle { return t.blocks.handle(seq) }

// HeldHandle is Handle for a held message.
func (t *Topic) HeldHandle(held Seq) Handle { return t.heldBlocks.handle(held) }

// Place is what a handle stands for.
type Place struct {
	Topic *Topic
	// Seq numbers the message among the topic's held ones if Held is set.
	Seq  Seq
	Held bool
}

// Resolve returns the place that a handle stands for. The message may be gone.
func (b *Broker) Resolve(h Handle) (Place, bool) {
	i := slices.IndexFunc(b.shards[:], func(s *shard) bool { return s.handleBase == h>>shardShift<<shardShift })
	if i < 0 {
		return Place{}, false
	}
	s := b.shards[i]
	s.mu.Lock()
	defer s.mu.Unlock()
	owner, found := s.blocks[blockNumber(h>>slotBits)]
	if !found {
		return Place{}, false
	}
	return Place{owner.blocks.topic, owner.base | Seq(h&slotMask), owner.blocks.held}, true
}

// cut records new blocks under a key, and forgets those whose messages are all below first.
func (bs *blocks) cut(rows rowWriter, key []byte, first Seq) {
	list := *bs.list.Load()
	for _, b := range list[bs.checkpointed:] {
		rows.Set(withNumber(key, b.number), varint.Append(nil, b.base))
	}
	for len(list) > 0 && (bs.topic.Deleted() || list[0].base+slotMask < first) {
		rows.Delete(withNumber(key, list[0].number))
		delete(bs.topic.shard.blocks, list[0].number)
		list = list[1:]
	}
	bs.list.Store(&list)
	bs.checkpointed = len(list)
}

func (bs *blocks) restore(number blockNumber, row []byte) error {
	r := varint.NewReader(row)
	bs.add(block{Seq(r.Uint()), number})
	bs.checkpointed++
	return r.Err()
}
