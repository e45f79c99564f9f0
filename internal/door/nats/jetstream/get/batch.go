package get

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/subject"
)

const (
	defaultMaxBytes = 64 << 20
	maxLastResults  = 1024
	flushBytes      = 256 << 10
)

// progress is how far the answer to a request for several messages has come.
type progress struct {
	// pending counts the matches that are not sent, and last is the one that was sent last.
	pending uint64
	last    broker.Seq
	// bytes counts against max_bytes. unflushedBytes includes what the server adds to each message.
	messages, bytes, unflushedBytes int
}

// sendNext reports whether there is room for more. A reader who falls far behind gets a short batch,
// whose end says how much is left, instead of being disconnected.
func (a *answer) sendNext(r *broker.Record, p *progress) bool {
	p.pending = max(p.pending, 1) - 1
	p.bytes += a.sendMessage(r, p)
	p.last = r.Seq
	p.messages++
	if p.unflushedBytes >= flushBytes {
		p.unflushedBytes = 0
		if a.out.Flush(); a.out.Congested(a.to) {
			return false
		}
	}
	return p.bytes < cmp.Or(a.MaxBytes, defaultMaxBytes) && p.messages != a.Batch
}

func (a *answer) sendEnd(p *progress, more ...wire.Field) {
	a.sendStatus(status{204, "EOB"}, append([]wire.Field{
		{Name: header.NumPending, Value: fmt.Sprint(p.pending)}, {Name: header.LastSequence, Value: fmt.Sprint(p.last)},
	}, more...)...)
}

func (a *answer) sendBatch() error {
	filter, err := filterFor(a.NextFor)
	if err != nil {
		return err
	}
	start, err := a.start(a.topic)
	if err != nil {
		return err
	}
	var p progress
	if p.pending, err = a.topic.Count(filter, start); err != nil {
		return err
	}
	if a.Batch > 0 {
		if err := a.topic.ReadMatching(filter, start, func(r *broker.Record) bool { return a.sendNext(r, &p) }); err != nil {
			return err
		}
		if p.messages == 0 {
			return broker.ErrNoMessage
		}
		if p.pending, err = a.topic.Count(filter, p.last+1); err != nil {
			return err
		}
	}
	a.sendEnd(&p)
	return nil
}

func (a *answer) sendLastOfEach() error {
	through := cmp.Or(a.UpToSeq, a.topic.State().Last)
	if a.UpToTime != nil {
		next, err := a.topic.SeqAt(api.UnixNanos(*a.UpToTime))
		if err != nil {
			return err
		}
		through = max(next, 1) - 1
	}
	found, err := a.lastOfEach(through)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return errNoResults
	}
	found = slices.DeleteFunc(found, func(seq broker.Seq) bool { return seq < a.Seq })
	a.NoHeaders = false
	p, more := progress{pending: uint64(len(found))}, true
	for i := 0; i < len(found) && more; i++ {
		if err := a.topic.Get(found[i], func(r *broker.Record) { more = a.sendNext(r, &p) }); errors.Is(err, broker.ErrNoMessage) {
			p.pending--
		} else if err != nil {
			return err
		}
	}
	a.sendEnd(&p, wire.Field{Name: header.UpToSequence, Value: fmt.Sprint(through)})
	return nil
}

// lastOfEach returns, in order, the last sequence of each subject that was asked for.
func (a *answer) lastOfEach(through broker.Seq) ([]broker.Seq, error) {
	filter := slices.DeleteFunc(a.MultiLast, func(pattern string) bool { return !subject.ValidPattern(pattern) })
	if len(filter) == 0 {
		return nil, nil
	}
	var found []broker.Seq
	var failure error
	err := a.topic.EachSubject(filter, func(name []byte, _ uint64) bool {
		var seq broker.Seq
		seq, failure = a.topic.LastSeq(broker.Filter{string(name)}, min(through, math.MaxInt64))
		if seq == 0 && failure == nil && a.UpToSeq == 0 && a.UpToTime == nil {
			// Its message may have been replaced just now, and a key must not seem to be missing.
			seq, failure = a.topic.LastSeq(broker.Filter{string(name)}, math.MaxInt64)
		}
		if seq != 0 {
			found = append(found, seq)
		}
		if len(found) > maxLastResults {
			failure = errTooManyResults
		}
		return failure == nil
	})
	slices.Sort(found)
	return slices.Compact(found), cmp.Or(err, failure)
}
