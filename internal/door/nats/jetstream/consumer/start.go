package consumer

import (
	"math"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
)

// maxStart is a sequence that no stream reaches, and to which one can still be added.
const maxStart broker.Seq = math.MaxInt64 - 1

// startOf returns where a new consumer begins. Where several sequences would give it the same
// messages, it picks nats-server's, since the choice shows in the consumer's info.
func startOf(t *broker.Topic, config *spec.Config) (start broker.Start, err error) {
	state, filter := t.State(), broker.Filter(config.Filter())
	switch config.DeliverPolicy {
	case spec.DeliverNew:
		start.Seq = state.Last + 1
	case spec.DeliverFromSeq:
		start.Seq = min(broker.Seq(config.StartSeq), maxStart)
	case spec.DeliverFromTime:
		start.Seq, err = seqAt(t, filter, *config.StartTime)
	case spec.DeliverLast:
		if start.Seq = state.Last; len(filter) > 0 {
			start.Seq, err = t.LastSeq(filter, state.Last)
		}
	case spec.DeliverLastPerSubject:
		start, err = t.LastPerSubject(filter)
		none := start.Seq == 0 && t.Config().MaxPerSubject != 1 || start.Earlier != nil && start.Earlier.IsEmpty()
		if none {
			start = broker.Start{Seq: state.Last}
		}
	}
	start.Seq = max(start.Seq, state.First)
	return start, err
}

func seqAt(t *broker.Topic, filter broker.Filter, at time.Time) (broker.Seq, error) {
	// Unlike UnixNano, Sub gives the nearest value for a time that is out of range.
	seq, err := t.SeqAt(int64(at.Sub(time.Unix(0, 0))))
	if err != nil || len(filter) != 1 {
		return seq, err
	}
	last := t.State().Last
	err = t.ReadMatching(filter, 0, func(first *broker.Record) bool {
		if first.Seq < last {
			seq = max(seq, first.Seq)
		}
		return false
	})
	return seq, err
}
