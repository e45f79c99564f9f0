package broker

import (
	"encoding/binary"
	"slices"
)

// Keys of the index. Numbers are big-endian.
//
//	shard(2) 'a'                       applied index and term, last id issued, members, spent ids
//	meta(2)  'c' topic(8)              a claim
//	meta(2)  'j'                       the oldest journal file still needed
//	shard(2) 's' topic(8) part ...     a topic's state, all read at start
//	shard(2) 'k' topic(8) table ...    a topic's keyed state, read on demand
//	shard(2) 't' ...                   timers (timers.go)
const (
	rowApplied = 'a'
	rowClaim   = 'c'
	rowJournal = 'j'
	rowKeyed   = 'k'
	rowState   = 's'
	rowTimer   = 't'
)

// Parts of a topic's state, in the order that recovery needs them.
const (
	partConfig     = 'a'
	partState      = 'b'
	partGroup      = 'g' // + group id
	partLeases     = 'h' // + group id
	partBlock      = 'i' // + block number
	partHeldBlock  = 'j' // + block number
	partLog        = 'l' // + the log's own keys
	partHeldLog    = 'm' // + the log's own keys
	partOffsets    = 'o' // + door, name
	tableSubjects  = 's'
	tableMessageID = '0' // + generation
)

const topicKeyBytes = 2 + 1 + 8

func (s *shard) rowsPrefix() []byte { return binary.BigEndian.AppendUint16(nil, uint16(s.number)) }

func shardKey(shard shardNumber, row byte) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(shard)), row)
}

func topicIn(key []byte) topicID { return topicID(binary.BigEndian.Uint64(key[topicKeyBytes-8:])) }

func splitStateKey(key []byte) (id topicID, part byte, rest []byte) {
	return topicIn(key), key[topicKeyBytes], key[topicKeyBytes+1:]
}

func stateKey(shard shardNumber, id topicID, part byte) []byte {
	return append(withNumber(shardKey(shard, rowState), id), part)
}

func withNumber[N ~uint64 | ~uint32 | ~int64](key []byte, n N) []byte {
	return binary.BigEndian.AppendUint64(slices.Clip(key), uint64(n))
}

func (t *Topic) rowsPrefix(row byte) []byte { return withNumber(shardKey(t.shard.number, row), t.id) }

func (t *Topic) stateKey(part byte) []byte { return stateKey(t.shard.number, t.id, part) }

func (t *Topic) tableKey(table byte) []byte { return append(t.rowsPrefix(rowKeyed), table) }
