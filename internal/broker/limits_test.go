package broker_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/message"
)

// The expected values here are nats-server's.

type limitsFixture struct {
	*testing.T
	broker *broker.Broker
	topic  *broker.Topic
}

func withLimits(t *testing.T, config broker.TopicConfig) limitsFixture {
	f := limitsFixture{T: t, broker: brokertest.New(t)}
	config.Name, config.Queues = "t", 1
	var err error
	f.topic, err = f.broker.CreateTopic(config)
	f.is(err, nil)
	return f
}

func (f limitsFixture) is(err, want error) {
	if f.Helper(); !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
}

func (f limitsFixture) commit(command func(*broker.Batch)) error {
	batch := f.broker.NewBatch()
	command(batch)
	return batch.Commit()
}

func (f limitsFixture) append(subject, body string, rollup broker.Rollup) error {
	m := &message.Message{Subject: []byte(subject), Body: []byte(body)}
	return f.commit(func(b *broker.Batch) { b.AppendWith(f.topic, 0, m, &broker.AppendOptions{Rollup: rollup}) })
}

func (f limitsFixture) fill(subjects ...string) {
	f.Helper()
	for _, subject := range subjects {
		f.is(f.append(subject, "body", broker.NoRollup), nil)
	}
}

func (f limitsFixture) group(config broker.GroupConfig) *broker.Group {
	config.Name, config.AckWait = broker.GroupName{Door: "test", Name: "g"}, time.Hour
	g, err := f.topic.CreateGroup(config, broker.Start{})
	f.is(err, nil)
	return g
}

func (f limitsFixture) take(g *broker.Group, want int) {
	if n, err := g.Take(want, func(*broker.Delivery) bool { return true }); n != want || err != nil {
		f.Fatalf("took %d, want %d: %v", n, want, err)
	}
}

func (f limitsFixture) update(change func(*broker.TopicConfig)) {
	f.is(f.broker.UpdateTopic(f.topic, func(c *broker.TopicConfig) error { change(c); return nil }), nil)
}

func (f limitsFixture) holds(want ...broker.Seq) {
	f.Helper()
	var got []broker.Seq
	for seq, found := f.topic.NextSeq(0); found; seq, found = f.topic.NextSeq(seq + 1) {
		got = append(got, seq)
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the topic holds %v, want %v", got, want)
	}
}

func TestLowerLimitsRemoveNothingFromATopicThatRefuses(t *testing.T) {
	f := withLimits(t, broker.TopicConfig{RefuseWhenFull: true, MaxPerSubject: 1})
	f.fill("a", "b", "c")
	f.update(func(c *broker.TopicConfig) { c.MaxMessages, c.MaxBytes = 1, 40 })
	f.holds(1, 2, 3)
	f.is(f.append("d", "body", broker.NoRollup), broker.ErrTooManyMessages)
	f.is(f.append("a", "longer", broker.NoRollup), broker.ErrTooManyBytes)
	f.fill("a")
	f.holds(2, 3, 4)
}

func TestARollupFitsAFullSubject(t *testing.T) {
	f := withLimits(t, broker.TopicConfig{RefuseWhenFull: true, RefuseWhenSubjectFull: true, MaxPerSubject: 1})
	f.fill("a")
	f.is(f.append("a", "", broker.NoRollup), broker.ErrTooManyForSubject)
	f.is(f.append("a", "", broker.RollupSubject), nil)
	f.holds(2)
}

func TestAMessageThatNobodyWantsNeedsNoRoom(t *testing.T) {
	f := withLimits(t, broker.TopicConfig{Retention: broker.UntilAllAck, RefuseWhenFull: true, MaxMessages: 1})
	f.group(broker.GroupConfig{Filter: broker.Filter{"a"}})
	f.fill("a", "b")
	f.is(f.append("a", "", broker.NoRollup), broker.ErrTooManyMessages)
	f.holds(1)
}

func TestAVolatileTopicHasItsOwnMeasure(t *testing.T) {
	f := withLimits(t, broker.TopicConfig{Volatile: true, MaxBytes: 42})
	f.fill("a", "b", "c")
	f.holds(2, 3)
	if got := f.topic.State().Bytes; got != 42 {
		t.Errorf("two messages count for %d bytes, want 42", got)
	}
}

func TestSwitchingToInterestRemovesOnlyWhatWasConsumed(t *testing.T) {
	f := withLimits(t, broker.TopicConfig{})
	f.fill("b", "a", "a")
	g := f.group(broker.GroupConfig{Filter: broker.Filter{"a"}})
	f.take(g, 1)
	f.is(f.commit(func(b *broker.Batch) { b.Ack(g, 2) }), nil)
	f.update(func(c *broker.TopicConfig) { c.Retention = broker.UntilAllAck })
	f.holds(1, 3)
}

func TestTerminateIsCumulativeWhereAcksAre(t *testing.T) {
	f := withLimits(t, broker.TopicConfig{Retention: broker.UntilAllAck})
	g := f.group(broker.GroupConfig{Acks: broker.AckThrough})
	f.fill("a", "a", "a")
	f.take(g, 3)
	f.is(f.commit(func(b *broker.Batch) { b.Terminate(g, 2, "") }), nil)
	f.holds(3)
}

func TestALateAckStillEmptiesAWorkQueue(t *testing.T) {
	f := withLimits(t, broker.TopicConfig{Retention: broker.UntilOneAcks})
	g := f.group(broker.GroupConfig{Filter: broker.Filter{"a"}, MaxAttempts: 1})
	f.fill("b", "a")
	f.take(g, 1)
	f.is(f.commit(func(b *broker.Batch) { b.Nak(g, 2, 0) }), nil)
	_, err := g.Take(1, func(*broker.Delivery) bool { return true })
	f.is(err, nil)
	f.holds(1, 2)
	f.is(f.commit(func(b *broker.Batch) { b.Ack(g, 1); b.Ack(g, 2) }), nil)
	f.holds(1)
}
