//go:build interop

package differential

import (
	"fmt"
	"strings"
)

// compose returns a publish whose headers are now and then wrong for the stream. rarity divides their chances.
func (r *run) compose(s *stream, rarity int) (q request, id string) {
	r.serial++
	q = request{subject: r.subject(s), body: fmt.Sprint(r.serial, strings.Repeat("-", oneOf(r, 0, 0, 5, 20, 70)))}
	header := func(percent int, name string, values ...any) bool {
		set := r.IntN(100*rarity) < percent
		if set {
			q.headers = append(q.headers, fmt.Sprint(name, ": ", oneOf(r, values...)))
		}
		return set
	}
	if candidate := r.messageID(s); header(25, "Nats-Msg-Id", candidate) {
		id = candidate
	}
	header(10, "Colour", "red", "dark green")
	header(3, "Nats-Expected-Stream", s.name, s.name, "OTHER")
	header(6, "Nats-Expected-Last-Sequence", s.State.Last, s.State.Last, r.sequence(s), "many")
	if s.State.Last != s.lastIDForgottenAt {
		header(4, "Nats-Expected-Last-Msg-Id", r.messageID(s), s.lastID())
	}
	if header(8, "Nats-Expected-Last-Subject-Sequence", 0, s.State.Last, r.sequence(s)) {
		header(30, "Nats-Expected-Last-Subject-Sequence-Subject", r.pattern(s))
	}
	if !avoidsRollup(s) && header(5, "Nats-Rollup", "sub", "sub", "sub", "sub", "all", "some") {
		r.prepareForPurge(s, q.subject)
	}
	if limit, _ := s.Config["max_msgs_per_subject"].(float64); limit > 0 {
		r.prepareForRemoval(s)
	}
	if !header(1, "Nats-TTL", "1h", "never") && !avoidsBadTTL(s) {
		header(1, "Nats-TTL", "1ms", "soon")
	}
	if s.is("allow_msg_counter") && r.chance(95) || r.chance(1) {
		q.headers = append(q.headers, "Nats-Incr: "+oneOf(r, "+1", "+1", "5", "-3", "0", "+99999999999999999999", "one"))
		if r.chance(95) {
			q.body = ""
		}
	}
	return q, id
}

func (r *run) messageID(s *stream) string {
	id := fmt.Sprint("id", r.IntN(12))
	for s.forgotten[id] {
		id += "+"
	}
	return id
}

func (s *stream) stored(seq uint64, subject, id string) {
	if s.subjects[seq] = subject; id != "" {
		s.ids[id] = seq
	}
}

func (s *stream) lastID() string {
	for id, seq := range s.ids {
		if seq == s.State.Last {
			return id
		}
	}
	return "none"
}

type publishAck struct {
	Seq       uint64
	Duplicate bool
}

func (r *run) publish(s *stream) {
	q, id := r.compose(s, 1)
	var ack publishAck
	if r.ask(q).decode(&ack) && ack.Seq > 0 && !ack.Duplicate {
		s.stored(ack.Seq, q.subject, id)
	}
}

const maxBatch = 4

func (r *run) publishBatch(s *stream) {
	name, ids := fmt.Sprint("batch", r.serial), make([]string, 1+r.IntN(maxBatch))
	subjects := make([]string, len(ids))
	defer func() { r.directivesInBatch = 0 }()
	var ack publishAck
	for i := range ids {
		var q request
		q, ids[i] = r.compose(s, 2)
		subjects[i] = q.subject
		r.directivesInBatch += strings.Count(strings.Join(q.headers, " "), "Nats-")
		place := i + 1
		if r.chance(3) {
			place++
		}
		q.headers = append(q.headers, "Nats-Batch-Id: "+name, fmt.Sprint("Nats-Batch-Sequence: ", place))
		if i == len(ids)-1 {
			q.headers = append(q.headers, "Nats-Batch-Commit: "+oneOf(r, "1", "1", "1", "1", "1", "1", "1", "yes"))
		}
		if answer := r.ask(q); answer.body != "" && !answer.decode(&ack) {
			return
		}
	}
	for i, id := range ids {
		s.stored(ack.Seq-uint64(len(ids)-1-i), subjects[i], id)
	}
}
