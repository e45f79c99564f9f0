package broker

import (
	"encoding/binary"
	"encoding/json"
	"fmt"

	"example.com/tribus/internal/store/varint"
)

// applier runs records against their shards, both as they commit and in replay.
type applier struct {
	broker *Broker
	// live is false during replay, when nobody is waiting and no timer runs.
	live bool
	// announces is set if this is the one node that tells listeners of what the record does.
	announces bool
	effects   *effects
	// dirtyKeys is how many keyed entries and timers each shard has for the next checkpoint.
	dirtyKeys [shardCount]int

	// Of the record in hand.
	shard   *shard
	now     int64
	in      varint.Reader
	out     outcomes
	unheard Result
	touched []*Topic
	poked   []*Group
	// damage is why the last read gave nothing, or nil.
	damage error

	// Of the append in hand. They are here so that they are not allocated.
	appending  Record
	options    AppendOptions
	heldHeader []byte
}

// outcomes is where a record's results go. In replay it is empty.
type outcomes struct {
	results []Result
	slots   []int32
}

// result returns the place for the next command's outcome.
func (a *applier) result() *Result {
	if len(a.out.slots) == 0 {
		a.unheard = Result{}
		return &a.unheard
	}
	r := &a.out.results[a.out.slots[0]]
	a.out.slots = a.out.slots[1:]
	return r
}

// heard reports whether anyone on this node waits for the record's results.
func (a *applier) heard() bool { return a.out.results != nil }

// halt is the panic with which apply gives up in the middle of a record. The state in memory is
// then unsound, and the broker fails without another checkpoint.
type halt struct{ err error }

func (a *applier) apply(s *shard, journaled bool, data []byte, out outcomes) (err error) {
	if len(data) < recordTimeBytes {
		return varint.ErrMalformed
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func() {
		if r := recover(); r != nil {
			h, halted := r.(halt)
			if !halted {
				panic(r)
			}
			err = fmt.Errorf("apply record %d of shard %d: %w", s.applied+1, s.number, h.err)
		}
	}()

	a.shard, a.out = s, out
	a.now = int64(binary.LittleEndian.Uint64(data))
	a.in = *varint.NewReader(data[recordTimeBytes:])
	var t *Topic
	for a.in.More() {
		op, id := opcode(a.in.Uint()), topicID(a.in.Uint())
		if t == nil || t.id != id || t.Deleted() {
			if t = s.topics[id]; t != nil {
				a.touch(t)
			}
		}
		a.run(op, id, t)
	}
	a.decoded()
	a.settle()
	if journaled {
		s.applied++
		if observe := a.broker.options.applied; observe != nil {
			observe(s)
		}
	}
	a.dirtyKeys[s.number] = s.keys.Dirty() + len(s.timers.changes)
	return nil
}

// run applies one command. t is nil if there is no such topic, and the fields must be read even so.
func (a *applier) run(op opcode, id topicID, t *Topic) {
	switch op {
	case opAppend:
		a.applyAppend(t)
	case opClaim:
		a.applyClaim(id)
	case opRelease:
		a.applyRelease(id)
	case opNarrowClaim:
		a.applyNarrowClaim(id)
	case opGiveUpID:
		a.applyGiveUpID(id, t)
	case opCreateTopic:
		a.applyCreateTopic(id, t)
	case opUpdateTopic:
		a.applyUpdateTopic(t)
	case opDeleteTopic:
		a.applyDeleteTopic(t)
	case opReleaseStaged:
		a.applyReleaseStaged(t)
	case opRemove:
		a.applyRemove(t)
	case opPurge:
		a.applyPurge(t)
	case opAdvance:
		a.applyAdvance(t)
	case opExpire:
		a.applyExpire(t)
	case opFire:
		a.applyFire(id, t)
	case opCommitOffset:
		a.applyCommitOffset(t)
	case opDeleteOffsets:
		a.applyDeleteOffsets(t)
	case opDecide:
		a.applyDecide(t)
	case opCreateGroup:
		a.applyCreateGroup(t)
	default:
		var g *Group
		if id := groupID(a.in.Uint()); t != nil {
			g = t.groups.byID[id]
		}
		a.runForGroup(op, g)
	}
}

func (a *applier) runForGroup(op opcode, g *Group) {
	if g != nil {
		a.changeGroup(g)
	}
	switch op {
	case opAck:
		a.applyAcks(g)
	case opLeased:
		a.applyLeased(g)
	case opAdmitted:
		a.applyAdmitted(g)
	case opGrant:
		a.applyGrant(g)
	case opUngrant:
		a.applyUngrant(g)
	case opNak:
		a.applyNak(g)
	case opHandBack:
		a.applyHandBack(g)
	case opExtend:
		a.applyExtend(g)
	case opTerminate:
		a.applyTerminate(g)
	case opNakAll:
		a.applyNakAll(g)
	case opUpdateGroup:
		a.applyUpdateGroup(g)
	case opResetGroup:
		a.applyResetGroup(g)
	case opDeleteGroup:
		a.applyDeleteGroup(g)
	default:
		panic(halt{fmt.Errorf("unknown command %d", op)})
	}
}

// decoded halts if the fields read so far were not a command's.
func (a *applier) decoded() {
	if err := a.in.Err(); err != nil {
		panic(halt{err})
	}
}

func (a *applier) readJSON(into any) {
	if err := json.Unmarshal(a.in.Bytes(), into); err != nil {
		panic(halt{err})
	}
}

func mustJSON(v any) []byte {
	encoded, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return encoded
}

// resultFor ends the reading of a command for a topic. It returns nil if there is nothing to do.
func (a *applier) resultFor(t *Topic) *Result { return a.resultIf(t != nil, ErrTopicNotFound) }

func (a *applier) resultForGroup(g *Group) *Result { return a.resultIf(g != nil, ErrGroupNotFound) }

func (a *applier) resultIf(found bool, otherwise error) *Result {
	a.decoded()
	r := a.result()
	if !found {
		r.Err = otherwise
		return nil
	}
	return r
}

func (a *applier) touch(t *Topic) {
	if !t.touched {
		t.touched = true
		a.touched = append(a.touched, t)
	}
	if !t.changed {
		t.changed = true
		t.shard.changed = append(t.shard.changed, t)
	}
}

// poke notes that a group may have become ready.
func (a *applier) poke(g *Group) {
	if !g.poked {
		g.poked = true
		a.poked = append(a.poked, g)
	}
}

// settle ends a record: it finds who is to be woken, and sets timers.
func (a *applier) settle() {
	for _, t := range a.touched {
		t.cursor.Release()
		t.heldCursor.Release()
		if t.appended {
			for _, g := range t.groups.unfiltered {
				a.poke(g)
			}
		}
		t.touched, t.appended = false, false
		if a.live {
			a.effects.woken = t.waiters.takeReady(a.effects.woken)
			t.armExpiry()
		}
	}
	for _, g := range a.poked {
		g.poked = false
		if a.live {
			a.effects.woken = g.waiters.takeReady(a.effects.woken)
			g.armTimer()
		}
	}
	clear(a.touched)
	clear(a.poked)
	a.touched, a.poked = a.touched[:0], a.poked[:0]
}
