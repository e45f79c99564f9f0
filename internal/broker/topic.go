package broker

import (
	"hash/fnv"
	"sync/atomic"

	"example.com/tribus/internal/store/keyed"
	"example.com/tribus/internal/store/segment"
	"example.com/tribus/internal/turn"
)

// Topic is a named log of messages, with the groups that consume it. Any goroutine may use it.
type Topic struct {
	broker  *Broker
	shard   *shard
	id      topicID
	created int64
	config  atomic.Pointer[TopicConfig]
	deleted atomic.Bool
	// log holds the messages, and held those that are in no queue yet.
	log, held          *segment.Log
	blocks, heldBlocks blocks
	// heldBack is set while a group keeps a message past the topic's default limits.
	heldBack atomic.Pointer[holdup]
	// groupAdmin makes the check for a group's name and its creation one step.
	groupAdmin turn.Lock

	// The shard's mutex guards the rest.
	topicState
	subjects *keyed.Table[subjectState]
	ids      [2]*keyed.Table[seenID]
	groups   groupSet
	offsets  map[GroupName]*groupOffsets
	waiters  waiters
	expiry   alarm
	// expiring is set while an expire command is on its way.
	expiring bool

	// Apply's own.
	cursor, heldCursor segment.Cursor
	touched, appended  bool

	// What the next checkpoint must record.
	changed, configChanged bool
	deletedOffsets         []GroupName
	deletedGroups          []groupID
}

// topicState is the part of a topic's state that is small enough to record whole. It is stored as JSON.
type topicState struct {
	// Revision counts the updates of its settings.
	Revision uint64 `json:",omitempty"`
	Subjects uint64 `json:",omitempty"`
	// LastID is the id of the last message, if it had one.
	LastID []byte `json:",omitempty"`
	IDs    idGenerations
	// OldestTime is not above the time of the oldest message that can age.
	OldestTime int64
	// AgedBelow is a sequence below which only ageless messages are left.
	AgedBelow  Seq     `json:",omitempty"`
	HasAgeless bool    `json:",omitempty"`
	LastGroup  groupID `json:",omitempty"`
	// Damaged lists the places in the topic's files that apply could not read.
	Damaged []string `json:",omitempty"`
	// Sources holds how far each source has been copied.
	Sources map[string]Seq `json:",omitempty"`
}

func newTopic(b *Broker, s *shard, id topicID, created int64, config *TopicConfig) *Topic {
	t := &Topic{broker: b, shard: s, id: id, created: created}
	t.config.Store(config)
	t.OldestTime = created
	t.blocks.init(t, false)
	t.heldBlocks.init(t, true)
	t.log, t.held = b.newLog(s, id, partLog), b.newLog(s, id, partHeldLog)
	t.cursor, t.heldCursor = t.log.Cursor(0), t.held.Cursor(0)
	t.openTables()
	s.topics[id] = t
	b.registry.put(t)
	return t
}

func (id topicID) log() segment.LogID     { return segment.LogID(2 * id) }
func (id topicID) heldLog() segment.LogID { return segment.LogID(2*id + 1) }

func (id topicID) logOf(part byte) segment.LogID {
	if part == partHeldLog {
		return id.heldLog()
	}
	return id.log()
}

func (t *Topic) logOf(part byte) *segment.Log {
	if part == partHeldLog {
		return t.held
	}
	return t.log
}

func (b *Broker) newLog(s *shard, id topicID, part byte) *segment.Log {
	var rows []byte
	if !s.volatile() {
		rows = stateKey(s.number, id, part)
	}
	return b.segments.NewLog(id.logOf(part), rows)
}

func (t *Topic) openTables() {
	keys := t.shard.keys
	t.subjects = keyed.NewTable(keys, &subjectCodec, t.tableKey(tableSubjects), t.Subjects > 0)
	for i := range t.ids {
		t.ids[i] = keyed.NewTable(keys, &seenIDCodec, t.tableKey(tableMessageID+byte(i)), t.IDs.Used[i])
	}
}

// startTimers follows a start, or a change of leader. It and stopTimers need the shard's mutex held.
func (t *Topic) startTimers() {
	t.expiring = false
	t.armExpiry()
	for _, g := range t.groups.byID {
		g.resume()
	}
}

func (t *Topic) stopTimers() {
	t.expiry.stop()
	for _, g := range t.groups.byID {
		g.alarm.stop()
	}
}

// Name returns the topic's name.
func (t *Topic) Name() string { return t.Config().Name }

// Config returns the topic's settings, which must not be changed. An update gives a new pointer.
func (t *Topic) Config() *TopicConfig { return t.config.Load() }

// Created returns when the topic was made, in Unix nanoseconds.
func (t *Topic) Created() int64 { return t.created }

// Deleted reports whether the topic is gone. A later one of the same name is another Topic.
func (t *Topic) Deleted() bool { return t.deleted.Load() }

// QueueFor returns the queue for messages that must keep their order because they share a key.
func (t *Topic) QueueFor(key []byte) Queue { return Queue(hashKey(key) % uint64(t.Config().Queues)) }

// hashKey is stored, and decides queues, so it can never change.
func hashKey(key []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(key)
	// FNV's low bits depend only on the low bits of each byte.
	return h.Sum64() ^ h.Sum64()>>32
}
