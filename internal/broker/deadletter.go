package broker

import (
	"fmt"
	"strconv"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/segment"
)

// Headers that a dead letter has before those of the original message.
const (
	DeadLetterTopic    = "Tribus-Dead-Letter-Topic"
	DeadLetterSubject  = "Tribus-Dead-Letter-Subject"
	DeadLetterSequence = "Tribus-Dead-Letter-Sequence"
	DeadLetterGroup    = "Tribus-Dead-Letter-Group"
	DeadLetterAttempts = "Tribus-Dead-Letter-Attempts"
	DeadLetterReason   = "Tribus-Dead-Letter-Reason"
)

// Reasons for a dead letter, when the consumer gave none.
const (
	ReasonAttempts   = "maximum deliveries reached"
	ReasonTerminated = "terminated"
)

// deadLetter holds a copy of a message for the group's dead-letter topic, which may be in another
// shard. The scheduler forwards it. It fails only if the message is damaged.
func (a *applier) deadLetter(g *Group, seq Seq, attempts uint32, reason string) error {
	t := g.topic
	if g.Config().DeadLetterTopic == "" {
		return nil
	}
	r := a.get(t, seq)
	if r == nil {
		return a.damage
	}
	var header []byte
	for _, pair := range [][2]string{
		{DeadLetterTopic, t.Name()},
		{DeadLetterSubject, string(r.Subject)},
		{DeadLetterSequence, strconv.FormatUint(uint64(seq), 10)},
		{DeadLetterGroup, g.name.Name},
		{DeadLetterAttempts, strconv.FormatUint(uint64(attempts), 10)},
		{DeadLetterReason, reason},
	} {
		header = message.AppendPair(header, pair[0], pair[1])
	}
	for name, value := range r.Headers() {
		if longer := message.AppendPair(header, string(name), string(value)); len(longer) <= segment.MaxHeaderBytes {
			header = longer
		}
	}
	body, _ := r.PlainBody()
	letter := message.Message{Subject: []byte(g.Config().DeadLetterTopic), Dialect: message.Pairs, Header: header, Body: body}
	a.hold(t, letter, AnyQueue, forwardHeld, a.now)
	return nil
}

// forward adds to a batch the append of a held message to the topic that its subject names. The id
// lets that topic drop a repeat, should the broker stop before the held message is dropped.
func (b *Broker) forward(from *Topic, held Seq, batch *Batch) error {
	var destinationErr error
	err := get(from.held, held, func(r *Record) {
		var to *Topic
		if to, destinationErr = b.TopicFor(string(r.Subject)); to != nil {
			id := fmt.Appendf(nil, "tribus-forward-%d-%d", from.id, held)
			batch.AppendWith(to, AnyQueue, &r.Message, &AppendOptions{ID: id})
		}
	})
	if err != nil {
		return err
	}
	return destinationErr
}
