package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// maxGetsAtOnce and maxGetBytes bound one read, the second by the size of the message before.
	maxGetsAtOnce = 128
	maxGetBytes   = 8 << 20

	scheduleHeader = "Nats-Schedule"
	// displacedIDHeader has a Nats-Msg-Id that the destination took for a repeat.
	displacedIDHeader = "Tribus-Bridged-Msg-Id"
)

// A jetStreamQueue is a stream, as a queue and a target. Its messages are each a *nats.Msg.
type jetStreamQueue struct {
	bridge *Bridge
	api    *jetStreamAPI
	stream string
}

func (q *jetStreamQueue) bounds(ctx context.Context) (first, end int64, err error) {
	info, err := q.api.streamInfo(ctx, q.stream)
	return max(info.State.First, 1), info.State.Last + 1, err
}

// read gets messages by sequence, since a consumer would take them from a work queue,
// and keep them in an interest stream. Each get skips ahead over a gap, so the answers
// to consecutive sequences leave nothing out.
func (q *jetStreamQueue) read(ctx context.Context, from, end int64) ([]record, int64, error) {
	first, err := q.get(ctx, from)
	if err != nil || first.position >= end || first.message == nil {
		return nil, end, err
	}
	count := min(end-first.position, maxGetsAtOnce, 1+maxGetBytes/int64(first.message.(*nats.Msg).Size()))
	records := make([]record, count)
	records[0] = first
	var gets errgroup.Group
	for i := int64(1); i < count; i++ {
		gets.Go(func() (err error) {
			records[i], err = q.get(ctx, first.position+i)
			return err
		})
	}
	if err := gets.Wait(); err != nil {
		return nil, 0, err
	}
	// Gaps repeat answers, and a message that goes meanwhile can put them out of order.
	records = slices.DeleteFunc(records, func(r record) bool { return r.message == nil })
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.position, b.position) })
	records = slices.CompactFunc(records, func(a, b record) bool { return a.position == b.position })
	return records, records[len(records)-1].position + 1, nil
}

// get returns the first message from a sequence on, or the zero record.
func (q *jetStreamQueue) get(ctx context.Context, from int64) (record, error) {
	var answer struct {
		Message struct {
			Subject    string
			Seq        int64
			Hdrs, Data []byte
			Time       time.Time
		}
	}
	err := q.api.request(ctx, "STREAM.MSG.GET."+q.stream, map[string]any{"seq": from, "next_by_subj": ">"}, &answer)
	if hasCode(err, js.JSErrCodeMessageNotFound) {
		return record{}, nil
	} else if err != nil {
		return record{}, err
	}
	stored := &answer.Message
	m := &nats.Msg{Subject: stored.Subject, Data: stored.Data}
	if len(stored.Hdrs) > 0 {
		if m.Header, err = nats.DecodeHeadersMsg(stored.Hdrs); err != nil {
			return record{}, lastingf("cannot read the headers of message %d: %w", stored.Seq, err)
		}
	}
	return record{stored.Seq, stored.Time.UnixMilli(), parseMark(m.Header.Get(markHeader)), m.Header.Get(scheduleHeader) != "", m}, nil
}

// isSpent reports whether a header is an instruction that the source has carried out.
func isSpent(name string) bool {
	return slices.ContainsFunc([]string{"Nats-Expected-", "Nats-Batch-", scheduleHeader, "Tribus-Delay", "Tribus-Deliver-At"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// copyOf gives every copy an id, which the next can name as the one that it must follow.
func (q *jetStreamQueue) copyOf(r record) *nats.Msg {
	original := r.message.(*nats.Msg)
	m := &nats.Msg{Subject: original.Subject, Data: original.Data, Header: make(nats.Header)}
	for name, values := range original.Header {
		if !isSpent(name) {
			m.Header[name] = values
		}
	}
	m.Header.Set(markHeader, r.mark.String())
	m.Header.Set(js.ExpectedStreamHeader, q.stream)
	if m.Header.Get(js.MsgIDHeader) == "" {
		m.Header.Set(js.MsgIDHeader, rand.Text())
	}
	return m
}

// write stores one copy, and then pipelines the rest as a chain. Each link expects the one
// before it to be the stream's last, so none after a failure is stored.
func (q *jetStreamQueue) write(ctx context.Context, records []record) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*requestTimeout)
	defer cancel()
	last, err := q.writeOne(ctx, records[0])
	if err != nil {
		return 0, err
	}
	var acks []js.PubAckFuture
	ids := map[string]bool{last: true}
	for _, r := range records[1:] {
		m := q.copyOf(r)
		id := m.Header.Get(js.MsgIDHeader)
		if ids[id] {
			break
		}
		m.Header.Set(js.ExpectedLastMsgIDHeader, last)
		ack, err := q.api.PublishMsgAsync(m, js.WithRetryAttempts(0))
		if err != nil {
			break
		}
		acks, last, ids[id] = append(acks, ack), id, true
	}
	// A link that was refused, as when another client has written, heads the next chain.
	for i, ack := range acks {
		select {
		case stored := <-ack.Ok():
			if stored.Duplicate {
				return 1 + i, nil
			}
		case err := <-ack.Err():
			if _, refused := errors.AsType[*js.APIError](err); refused {
				err = nil
			}
			return 1 + i, err
		case <-ctx.Done():
			return 1 + i, ctx.Err()
		}
	}
	return 1 + len(acks), nil
}

// writeOne returns the id of the copy.
func (q *jetStreamQueue) writeOne(ctx context.Context, r record) (id string, _ error) {
	m := q.copyOf(r)
	ack, err := q.api.PublishMsg(ctx, m)
	if err == nil && ack.Duplicate {
		// The source stored it, perhaps long after the other of its id.
		m.Header.Set(displacedIDHeader, m.Header.Get(js.MsgIDHeader))
		m.Header.Set(js.MsgIDHeader, rand.Text())
		_, err = q.api.PublishMsg(ctx, m)
	}
	switch {
	case refusedForGood(err) || errors.Is(err, nats.ErrMaxPayload):
		err = lasting{err}
	case errors.Is(err, js.ErrNoStreamResponse):
		err = fmt.Errorf("no stream at the destination takes the subject %q: %w", m.Subject, err)
	}
	return m.Header.Get(js.MsgIDHeader), err
}

func (q *jetStreamQueue) place(ctx context.Context, group string) (int64, error) {
	var info consumerInfo
	err := q.api.request(ctx, "CONSUMER.INFO."+q.stream+"."+group, nil, &info)
	if hasCode(err, js.JSErrCodeConsumerNotFound) {
		return 0, lastingf("it is gone from the destination; run the bridge again to make it anew")
	}
	return info.place(), err
}

func (q *jetStreamQueue) move(ctx context.Context, group string, position int64) error {
	err := q.api.request(ctx, "CONSUMER.RESET."+q.stream+"."+group, map[string]int64{"seq": position}, nil)
	if refusedForGood(err) || errors.Is(err, nats.ErrNoResponders) {
		q.bridge.progress.note(fmt.Sprintf("consumer %s of %s cannot be moved, so it will get again what it has finished: %v", group, q.stream, err))
		return nil
	}
	return err
}
