package cluster

import (
	"bytes"
	"encoding/binary"
	"slices"

	"go.etcd.io/raft/v3"
)

// reads wait until this node has applied all that was committed when they were made. The leader says
// how much that is, once a majority has confirmed that it still leads. One question is under way at a
// time, for all the reads that came before it. The node's mutex guards them.
type reads struct {
	unasked, asked []Request
	// behind have their index.
	behind           []Request
	questions        uint64
	unconfirmedTicks int
}

func (r *replica) question() []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, r.node.boot.Nonce), r.questions)
}

func (r *replica) sendReads() {
	// A sole voter would answer at once, with the commit index that it had journaled before a crash.
	if r.appliedTerm != r.view.term {
		return
	}
	if len(r.asked) == 0 && len(r.unasked) > 0 {
		r.asked, r.unasked = r.unasked, nil
		r.questions++
	} else if len(r.asked) == 0 || r.unconfirmedTicks < resendTicks {
		return
	}
	r.unconfirmedTicks = 0
	r.raft.ReadIndex(r.question())
}

func (r *replica) readConfirmed(state raft.ReadState) {
	if !bytes.Equal(state.RequestCtx, r.question()) {
		return
	}
	for _, request := range r.asked {
		request.Index = state.Index
		r.behind = append(r.behind, request)
	}
	r.asked = nil
	if len(r.unasked) > 0 {
		signal(r.node.loop.wake)
	}
}

// endReads adds an answer for each read that an applied index satisfies.
func (r *replica) endReads(answers []Answer, applied uint64) []Answer {
	r.behind = slices.DeleteFunc(r.behind, func(request Request) bool {
		if request.Index <= applied {
			answers = append(answers, Answer{Ticket: request.Ticket})
			r.stalledTicks = 0
		}
		return request.Index <= applied
	})
	return answers
}
