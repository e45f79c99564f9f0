package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/message"
)

// firstCheck is how long a transaction is left alone. It is RocketMQ's default.
const firstCheck = 6 * time.Second

// A ticket is what a transaction adds to its message, as the first header, until the
// commit takes it off.
type ticket struct {
	id        string
	notBefore int64 // Unix nanoseconds, or zero
	group     string
}

const ticketHeader = "Tribus-Transaction"

func (t ticket) header() []byte {
	return message.AppendPair(nil, ticketHeader, t.id+" "+strconv.FormatInt(t.notBefore, 10)+" "+t.group)
}

// cutTicket returns the ticket of a held message, and the message without it.
func cutTicket(h *broker.Held) (t ticket, rest message.Message, found bool) {
	text, found := h.Get(ticketHeader)
	parts := strings.SplitN(string(text), " ", 3)
	if !found || h.Dialect != message.Pairs || len(parts) != 3 {
		return t, rest, false
	}
	notBefore, _ := strconv.ParseInt(parts[1], 10, 64) // It is what header wrote.
	t, rest = ticket{parts[0], notBefore, parts[2]}, h.Message
	rest.Header = rest.Header[len(t.header()):]
	return t, rest, true
}

type transactions struct {
	binder.Consumer // of the broker's questions
	producer        *producer
	group           string
	logger          *slog.Logger
}

// BindTransactions implements [binder.Transactor]. With a nil check, the producer
// leaves all questions to the rest of its group.
func (b *Binder) BindTransactions(ctx context.Context, config binder.TransactionConfig, check binder.CheckBack) (binder.TransactionProducer, error) {
	if err := cmp.Or(b.consumers.Usable(ctx), config.Check()); err != nil {
		return nil, err
	}
	p, err := b.newProducer(config.Destination)
	if err != nil {
		return nil, err
	}
	x := &transactions{producer: p, group: config.Group, logger: b.logger}
	if check != nil {
		if x.Consumer, err = b.consumers.Start(newChecker(x, check).run); err != nil {
			return nil, err
		}
	}
	return x, nil
}

// Close implements [binder.TransactionProducer].
func (x *transactions) Close(ctx context.Context) error {
	if x.Consumer == nil {
		return nil
	}
	return x.Consumer.Close(ctx)
}

// PublishIf implements [binder.TransactionProducer]. It returns once the verdict is synced.
func (x *transactions) PublishIf(ctx context.Context, m *binder.Message, local func(context.Context) binder.Verdict) error {
	notBefore, err := releaseTime(m)
	if err != nil {
		return err
	}
	topic, err := x.producer.topic(ctx)
	if err != nil {
		return err
	}
	t := ticket{rand.Text(), notBefore, x.group}
	busy.Store(t.id, nil)
	defer busy.Delete(t.id)

	a := x.producer.newAppend()
	a.add(topic, x.producer.destination.subject, m, t.header(),
		&broker.AppendOptions{Hold: broker.UntilDecided, HoldUntil: time.Now().Add(firstCheck).UnixNano()})
	if err := a.submit(ctx); err != nil {
		return err
	}
	result := a.batch.Results()[0]
	x.producer.appends.Put(a)
	if result.Err != nil {
		return result.Err
	}
	x.decide(topic, result.Held, local(ctx))
	return nil
}

func (x *transactions) decide(topic *broker.Topic, held broker.Seq, v binder.Verdict) {
	if v != binder.Commit && v != binder.Rollback {
		return
	}
	batch := x.producer.binder.broker.NewBatch()
	err := topic.GetHeld(held, func(h *broker.Held) {
		t, m, _ := cutTicket(h)
		if len(m.Header) == 0 {
			// An empty header would keep the old one. Readers pass over a pair with no name.
			m.Header = message.AppendPair(nil, "", "")
		}
		batch.Decide(topic, held, broker.UntilDecided, broker.Verdict{Drop: v == binder.Rollback, NotBefore: t.notBefore, Header: m.Header})
	})
	if err = cmp.Or(err, batch.Commit()); err != nil && !errors.Is(err, broker.ErrClosed) {
		x.logger.Warn("cannot store the verdict on a transaction", "topic", x.producer.destination.name, "group", x.group, "error", err)
	}
}
