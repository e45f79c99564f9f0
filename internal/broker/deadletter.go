package broker

import (
	"fmt"
	"strconv"

	"example.com/tribus/internal/message"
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
	var origin []byte
	for _, pair := range [][2]string{
		{DeadLetterTopic, t.Name()},
		{DeadLetterSubject, string(r.Subject)},
		{DeadLetterSequence, strconv.FormatUint(uint64(seq), 10)},
		{DeadLetterGroup, g.name.Name},
		{DeadLetterAttempts, strconv.FormatUint(uint64(attempts), 10)},
		{DeadLetterReason, reason},
	} {
		origin = message.AppendPair(origin, pair[0], pair[1])
	}
	letter := r.WithHeadersFirst(origin, maxHeldHeaderBytes)
	letter.Subject = []byte(g.Config().DeadLetterTopic)
	a.hold(t, letter, AnyQueue, untilForwarded, a.now)
	return nil
}

// forward adds to a batch the append of a held message to the topic that its subject names. The id
// lets that topic drop a repeat, should the broker stop before the held message is dropped.
func (b *Broker) forward(from *Topic, held Seq, batch *Batch) error {
	var destinationErr error
	err := from.GetHeld(held, func(r *Held) {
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
