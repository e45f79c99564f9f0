package cluster

import (
	"encoding/binary"
	"slices"
	"time"

	"go.etcd.io/raft/v3/raftpb"

	"example.com/tribus/internal/store/varint"
)

// An entry's data is a header and then the proposal's. Integers are little-endian.
//
//	0  1  kind: 0 for the machine, 1 for a roster
//	1  8  nonce of the boot that proposed it
//	9  8  its number among that boot's proposals to the shard
const (
	entryHeaderBytes = 17
	kindRoster       = 1
)

// proposals are applied in order and at most once, across lost messages and elections, with no state
// in the log beyond each entry's header.
//
// They are numbered as they are sent, and sent for one term. That term's leader takes each number once,
// in order, so sending again is safe. When an entry of a later term is applied, those not applied by
// then never will be, and they are sent to the new leader under new numbers. Nothing is sent to it before.
//
// The proposer learns the outcome by applying the entry, as every node does.
type proposals struct {
	// The first sent of queue are on their way.
	queue      []proposal
	sent       int
	lastNumber uint64
	// unansweredTicks counts since one was applied, or all were sent.
	unansweredTicks int
}

type proposal struct {
	Request
	number uint64
}

func (r *replica) appendEntryData(dst []byte, p *proposal) []byte {
	var kind byte
	if _, own := p.Ticket.(ownTicket); own {
		kind = kindRoster
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, kind), r.node.boot.Nonce)
	return append(binary.LittleEndian.AppendUint64(dst, p.number), p.Data...)
}

// The methods below need the node's mutex held.

func (r *replica) sendProposals() {
	r.dropStaleDecisions()
	from := r.sent
	if !r.view.leading && r.overdue() {
		from = 0
	}
	if from == len(r.queue) || r.appliedTerm != r.view.term || r.view.leading && !r.takesProposals() {
		return
	}
	if from == 0 {
		r.unansweredTicks = 0
	}
	for ; r.sent < len(r.queue); r.sent++ {
		r.lastNumber++
		r.queue[r.sent].number = r.lastNumber
	}
	if !r.view.leading {
		r.forward(r.queue[from:])
		return
	}
	var data [][]byte
	for i := range r.queue[from:] {
		p := &r.queue[from+i]
		data = append(data, r.appendEntryData(make([]byte, 0, entryHeaderBytes+len(p.Data)), p))
	}
	if !r.propose(data) {
		r.sent = from
	}
}

// overdue allows large proposals longer, or their copies would keep the link full.
func (r *replica) overdue() bool {
	if r.unansweredTicks < resendTicks {
		return false
	}
	bytes := 0
	for i := range r.queue[:r.sent] {
		bytes += len(r.queue[i].Data)
	}
	return r.unansweredTicks >= resendTicks+bytes/maxMessageBytes
}

func (r *replica) takesProposals() bool {
	return r.raft.BasicStatus().LeadTransferee == 0 && !r.node.writer.behind() && !r.logIsFull()
}

// propose appends all the entries to the leader's log, or none.
func (r *replica) propose(data [][]byte) bool {
	now := uint64(time.Now().UnixNano())
	entries := make([]*raftpb.Entry, len(data))
	for i, d := range data {
		binary.LittleEndian.PutUint64(d[entryHeaderBytes:], now)
		entries[i] = &raftpb.Entry{Data: d}
	}
	return r.raft.Step(&raftpb.Message{Type: raftpb.MsgProp.Enum(), From: new(r.node.id.Load()), Entries: entries}) == nil
}

// forward sends the term, the number of the oldest proposal that is still wanted, and each entry's data.
func (r *replica) forward(proposals []proposal) {
	r.node.links.send(r.view.leader, frameForward, r.shard, func(dst []byte) []byte {
		dst = varint.AppendAll(dst, r.view.term, r.queue[0].number)
		for i := range proposals {
			dst = r.appendEntryData(varint.Append(dst, entryHeaderBytes+len(proposals[i].Data)), &proposals[i])
		}
		return dst
	})
}

// applied returns the ticket of an entry's proposal, if it is one of those here.
func (r *replica) applied(e *raftpb.Entry) (ticket any) {
	if e.GetTerm() > r.appliedTerm {
		r.appliedTerm, r.sent = e.GetTerm(), 0
		signal(r.node.loop.wake)
	}
	if r.sent == 0 || e.GetType() != raftpb.EntryNormal || len(e.Data) == 0 {
		return nil
	}
	if origin, number := originOf(e.Data); origin != r.node.boot.Nonce || number != r.queue[0].number {
		return nil
	}
	ticket, r.queue[0] = r.queue[0].Ticket, proposal{}
	r.queue, r.sent, r.unansweredTicks, r.stalledTicks = r.queue[1:], r.sent-1, 0, 0
	return ticket
}

func originOf(data []byte) (boot, number uint64) {
	return binary.LittleEndian.Uint64(data[1:]), binary.LittleEndian.Uint64(data[9:])
}

// dropStaleDecisions ends the proposals that were good only while this node led.
func (r *replica) dropStaleDecisions() {
	r.dropProposals(func(p *proposal, _ bool) bool { return p.Term != 0 && (p.Term != r.view.term || !r.view.leading) })
}

func (r *replica) dropProposals(drop func(p *proposal, sent bool) bool) {
	position, sent := 0, r.sent
	r.queue = slices.DeleteFunc(r.queue, func(p proposal) bool {
		position++
		switch {
		case !drop(&p, position <= sent):
			return false
		case position <= sent:
			r.sent--
			r.node.answer(p.Request, ErrOutcomeUnknown)
		default:
			r.node.answer(p.Request, ErrUnavailable)
		}
		return true
	})
}

// takeForwarded runs on the loop, without the node's mutex. It keeps the frame.
func (r *replica) takeForwarded(frame []byte) {
	r.node.loop.takeReady(r)
	in := varint.NewReader(frame)
	term, oldest := in.Uint(), in.Uint()
	if !r.view.leading || term != r.view.term || !r.takesProposals() {
		return
	}
	var data [][]byte
	var origin, next uint64
	for in.More() {
		d := in.Bytes()
		if len(d) < entryHeaderBytes+TimeBytes {
			return
		}
		var number uint64
		if origin, number = originOf(d); next == 0 {
			next = max(r.forwarded[origin], oldest)
		}
		if number == next {
			data, next = append(data, d), next+1
		}
	}
	if len(data) > 0 && r.propose(data) {
		if r.forwarded == nil {
			r.forwarded = map[uint64]uint64{}
		}
		r.forwarded[origin] = next
	}
}
