package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/rocketmqclient"
)

const (
	// joinInterval is how soon a broker that is new, or has restarted, learns whom to ask.
	joinInterval = 5 * time.Second
	// maxWaitingChecks bounds the questions that wait for an answer. The broker repeats the rest.
	maxWaitingChecks = 256
)

// transactions is a member of a producer group. The Go client's own would be asked
// nothing until it had sent something, and so could not answer for one that died.
type transactions struct {
	binder.Consumer
	rocketmqclient.Member
	producer    *producer
	destination string
	client      *rocketmqclient.Client
	check       binder.CheckBack
	questions   chan question
	brokers     atomic.Pointer[map[string]string] // addresses by name
	closed      atomic.Bool
}

type question struct {
	address string
	request *remoting.Command
}

// BindTransactions implements [binder.Transactor].
func (b *Binder) BindTransactions(ctx context.Context, config binder.TransactionConfig, check binder.CheckBack) (binder.TransactionProducer, error) {
	topic, topicErr := b.settings.topicName(config.Destination)
	group, err := b.settings.groupName(config.Group)
	if err = cmp.Or(b.consumers.Usable(ctx), config.Check(), topicErr, err); err != nil {
		return nil, err
	}
	t := &transactions{
		Member: b.newMember(group), producer: &producer{binder: b, topic: topic}, destination: config.Destination,
		check: check, questions: make(chan question, maxWaitingChecks),
	}
	t.client = rocketmqclient.New(b.settings.connection, t.enqueue)
	if err = t.join(ctx); err == nil {
		t.Consumer, err = b.consumers.Start(t.run)
	}
	if err != nil {
		t.client.Close()
		return nil, err
	}
	return t, nil
}

// join fails only if no broker takes the member.
func (t *transactions) join(ctx context.Context) error {
	brokers, err := t.client.Brokers(ctx)
	if err != nil {
		return err
	}
	t.brokers.Store(&brokers)
	joined := false
	for _, address := range brokers {
		failure := t.client.JoinProducers(ctx, address, t.Member)
		joined, err = joined || failure == nil, errors.Join(err, failure)
	}
	if joined {
		return nil
	}
	return err
}

func (t *transactions) enqueue(address string, request *remoting.Command) {
	if request.Code == remoting.CheckTransactionState {
		select {
		case t.questions <- question{address, request.Clone()}:
		default:
		}
	}
}

func (t *transactions) run(taking, handling context.Context) {
	defer t.client.Close()
	defer t.closed.Store(true)
	for tick := time.Tick(joinInterval); taking.Err() == nil; {
		var err error
		select {
		case q := <-t.questions:
			err = t.answer(handling, q)
		case <-tick:
			err = t.join(taking)
		case <-taking.Done():
		}
		if err != nil && taking.Err() == nil {
			t.producer.binder.logger.Warn("cannot answer for the group's transactions", "group", t.Group, "error", err)
		}
	}
}

func (t *transactions) answer(ctx context.Context, q question) error {
	args := q.request.Args()
	half := rocketmqclient.Half{Address: q.address, Group: t.Group, Handle: args.Int64("commitLogOffset"), Offset: args.Int64("tranStateTableOffset"), Asked: true}
	messages, err := remoting.CutStoredMessages(q.request.Body)
	if err = cmp.Or(err, args.Err()); err != nil || len(messages) != 1 {
		return cmp.Or(err, fmt.Errorf("%s asked about %d messages at once", q.address, len(messages)))
	}
	m := receive(&messages[0])
	destination := t.destination
	if m.Topic != t.producer.topic {
		destination = t.producer.binder.settings.destinationOf(m.Topic)
	}
	d, err := m.delivery(destination, "")
	if err != nil {
		return err
	}
	checks, _ := strconv.Atoi(m.properties[propertyChecks])
	d.Attempt, half.UniqueKey = max(checks, 1), d.ID
	return t.end(ctx, half, t.check(ctx, &d))
}

func (t *transactions) end(ctx context.Context, half rocketmqclient.Half, v binder.Verdict) error {
	if v != binder.Commit && v != binder.Rollback {
		return nil
	}
	// The binder's connections outlast this member's, as a local transaction may.
	return t.producer.binder.client.EndTransaction(context.WithoutCancel(ctx), half, v == binder.Commit)
}

// PublishIf implements [binder.TransactionProducer].
func (t *transactions) PublishIf(ctx context.Context, m *binder.Message, local func(context.Context) binder.Verdict) error {
	o, err := t.producer.prepare(ctx, m)
	switch {
	case err != nil:
		return err
	case t.closed.Load():
		return binder.ErrClosed
	case o.delayed:
		return fmt.Errorf("%w: RocketMQ cannot delay a transactional message", errors.ErrUnsupported)
	}
	o.WithProperty("TRAN_MSG", "true")
	o.WithProperty(propertyGroup, t.Group)
	sent, err := t.producer.binder.sender.send(ctx, o.placement, o.Message)
	if err != nil {
		return err
	}
	// An offset id ends with the message's handle.
	handle, err := strconv.ParseInt(sent.OffsetMsgID[max(len(sent.OffsetMsgID)-16, 0):], 16, 64)
	if err != nil {
		return fmt.Errorf("the broker gave a half message the id %.64q", sent.OffsetMsgID)
	}
	half := rocketmqclient.Half{
		Address: (*t.brokers.Load())[sent.MessageQueue.BrokerName], Group: t.Group, UniqueKey: o.GetProperty(message.UniqueKey), Handle: handle, Offset: sent.QueueOffset,
	}
	if err := t.end(ctx, half, local(ctx)); err != nil {
		t.producer.binder.logger.Warn("cannot pass on a verdict, so the broker will ask for it", "group", t.Group, "id", half.UniqueKey, "error", err)
	}
	return nil
}
