package model

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/store/disk/simdisk"
)

// bench is a model under fake time, on a disk that can lose power.
type bench struct {
	*Model
	t    *testing.T
	disk *simdisk.Disk
}

func onBench(t *testing.T, test func(*bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{t: t}
		b.open(simdisk.New())
		test(b)
	})
}

func (b *bench) open(d *simdisk.Disk) {
	m, err := New(Options{Broker: brokertest.Open(b.t, d)})
	b.check(err)
	b.t.Cleanup(m.Close)
	b.Model, b.disk = m, d
}

func (b *bench) losePower() {
	left := b.disk.PowerLoss(1)
	b.Close()
	_ = b.Broker.Close()
	b.open(left)
}

func (b *bench) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Properties are written "name=value;" in these tests.
var (
	toWire   = strings.NewReplacer("=", "\x01", ";", "\x02")
	fromWire = strings.NewReplacer("\x01", "=", "\x02", ";")
)

func (b *bench) send(topic, properties string) (h broker.Handle, recallHandle string) {
	b.t.Helper()
	p, err := b.Prepare(new([]byte), &Outgoing{Topic: topic, Properties: []byte(toWire.Replace(properties))})
	b.check(err)
	t, err := b.Destination(topic, 1)
	b.check(err)
	batch := b.Broker.NewBatch()
	p.AddTo(batch, &t, 0)
	b.check(batch.Commit())
	h = batch.Results()[0].Handle
	return h, b.RecallTicket(&t, &p).Handle(h)
}

type delivered struct {
	handle     broker.Handle
	properties string
	retries    int32
}

func (b *bench) expect(topic string, count int) (all []delivered) {
	b.t.Helper()
	if t := b.Broker.Topic(topic); t != nil {
		b.check(t.Read(0, func(r *broker.Record) bool {
			all = append(all, delivered{t.Handle(r.Seq), fromWire.Replace(string(r.AppendRocketMQProperties(nil))), r.RocketMQAttributes().ReconsumeTimes})
			return true
		}))
	}
	if len(all) != count {
		b.t.Fatalf("%s has %v, want %d messages", topic, all, count)
	}
	return all
}

// expectAfter returns a topic's message number count, which must arrive after just that delay.
func (b *bench) expectAfter(delay time.Duration, topic string, count int) delivered {
	b.t.Helper()
	const slack = 50 * time.Millisecond
	b.pass(delay - time.Millisecond)
	b.expect(topic, count-1)
	b.pass(slack)
	return b.expect(topic, count)[count-1]
}

func (b *bench) same(got, want any) {
	b.t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		b.t.Errorf("got %v, want %v", got, want)
	}
}

func TestEachDelayLevel(t *testing.T) {
	onBench(t, func(b *bench) {
		for i, delay := range append(DefaultDelayLevels(), 2*time.Hour) {
			b.send("T", fmt.Sprintf("DELAY=%d", i+1))
			b.same(b.expectAfter(delay, "T", i+1).properties, fmt.Sprintf("DELAY=+%d;REAL_TOPIC=T;", min(i+1, 18)))
		}
	})
}

func TestSendingADelayedMessageOn(t *testing.T) {
	onBench(t, func(b *bench) {
		b.send("T", "DELAY=2;TIMER_DELAY_SEC=99")
		got := b.expectAfter(5*time.Second, "T", 1).properties
		b.send("other", got)
		b.expect("other", 1)
		b.send("other", strings.Replace(got, "+2", "2", 1))
		b.expectAfter(5*time.Second, "other", 2)
		b.send("T", got)
		b.expectAfter(5*time.Second, "T", 2)
	})
}

func TestTimersSurvivePowerLoss(t *testing.T) {
	onBench(t, func(b *bench) {
		b.send("T", "TIMER_DELIVER_MS=1")
		b.send("T", "TIMER_DELAY_MS=-5;DELAY=0")
		b.expect("T", 2)
		for i, timer := range []string{"TIMER_DELAY_SEC=90;TIMER_DELAY_MS=1", "TIMER_DELAY_MS=90000", "TIMER_DELIVER_MS="} {
			if strings.HasSuffix(timer, "=") {
				timer += fmt.Sprint(time.Now().UnixMilli() + 90_000)
			}
			b.send("T", timer)
			b.losePower()
			got := b.expectAfter(90*time.Second, "T", 3+i)
			b.send("other", got.properties)
			b.expect("other", 1+i)
		}
	})
}

func TestRecall(t *testing.T) {
	onBench(t, func(b *bench) {
		_, recalled := b.send("T", "UNIQ_KEY=a b;TIMER_DELAY_SEC=60")
		_, late := b.send("T", "UNIQ_KEY=c;TIMER_DELAY_SEC=60")
		_, err := b.Recall("other", recalled)
		b.same(CodeOf(err), remoting.IllegalOperation)
		key, err := b.Recall("T", recalled)
		b.check(err)
		b.same(key, "a b")
		b.losePower()
		b.expectAfter(time.Minute, "T", 1)
		for _, handle := range []string{recalled, late, "", "not one"} {
			_, err = b.Recall("T", handle)
			b.same(CodeOf(err), remoting.IllegalOperation)
		}
	})
}

func TestRetriesBackOffAndEndInTheDeadLetterTopic(t *testing.T) {
	onBench(t, func(b *bench) {
		sendBack := func(s SendBack) {
			t.Helper()
			batch := b.Broker.NewBatch()
			b.check(errors.Join(b.SendBack(batch, s), batch.Commit()))
		}
		b.send("T", "UNIQ_KEY=k;TIMER_DELAY_SEC=1")
		first := b.expectAfter(time.Second, "T", 1)
		last := first
		for i, delay := range DefaultDelayLevels()[2:] {
			sendBack(SendBack{Handle: last.handle, Group: "G", MaxRetries: -1})
			if i == 1 {
				b.losePower()
			}
			last = b.expectAfter(delay, "%RETRY%G", i+1)
			b.same(last.retries, i+1)
		}
		sendBack(SendBack{Handle: last.handle, Group: "G", MaxRetries: -1})
		b.same(b.expect("%DLQ%G", 1)[0].properties, fmt.Sprintf("%sRETRY_TOPIC=T;ORIGIN_MESSAGE_ID=%032X;", first.properties, first.handle))

		sendBack(SendBack{Handle: first.handle, Group: "H", MaxRetries: 1, DelayLevel: 1})
		b.expectAfter(time.Second, "%RETRY%H", 1)
		sendBack(SendBack{Handle: first.handle, Group: "H", MaxRetries: 1, DelayLevel: -1})
		sendBack(SendBack{Handle: first.handle, Group: "H", MaxRetries: 0})
		b.expect("%DLQ%H", 2)
	})
}

func TestRetryWaitsForAGroupThatHasStopped(t *testing.T) {
	onBench(t, func(b *bench) {
		h, _ := b.send("T", "")
		batch := b.Broker.NewBatch()
		b.check(errors.Join(b.SendBack(batch, SendBack{Handle: h, Group: "G", MaxRetries: -1}), batch.Commit()))
		b.pass(2 * broker.DefaultMaxAge)
		b.expect("T", 0)
		b.expect("%RETRY%G", 1)
	})
}

// asked is a producer that notes the questions that it gets.
type asked struct {
	mu    sync.Mutex
	noted []string
}

func (a *asked) questions() []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.noted
}

func (*asked) GroupChanged(string) {}

func (a *asked) CheckTransaction(h Half) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.noted = append(a.noted, fromWire.Replace(string(h.Record.AppendRocketMQProperties(nil))))
	return true
}

func (b *bench) connectProducer(id string) *asked {
	a := new(asked)
	b.check(b.Producers.Join(&Member{Peer: a, Group: "P", ClientID: id}))
	return a
}

func (b *bench) end(half broker.Handle, commit bool) error {
	batch := b.Broker.NewBatch()
	return errors.Join(b.EndTransaction(batch, half, "P", commit), batch.Commit())
}

const half = "TRAN_MSG=true;PGROUP=P;"

func TestFirstVerdictIsFinal(t *testing.T) {
	onBench(t, func(b *bench) {
		committed, _ := b.send("T", half+"n=1")
		rolledBack, _ := b.send("T", half+"n=2")
		b.losePower()
		b.expect("T", 0)
		b.same(CodeOf(b.EndTransaction(b.Broker.NewBatch(), committed, "other", true)), remoting.InvalidParameter)
		b.check(errors.Join(b.end(committed, true), b.end(rolledBack, false)))
		b.losePower()
		for _, h := range []broker.Handle{committed, rolledBack, 0} {
			b.same(errors.Is(b.end(h, true), broker.ErrNoMessage), true)
		}
		b.same(b.expect("T", 1)[0].properties, "PGROUP=P;n=1;")
	})
}

func TestDelayOfATransactionStartsAtItsCommit(t *testing.T) {
	onBench(t, func(b *bench) {
		for i, delay := range []string{"DELAY=3", "TIMER_DELAY_SEC=10"} {
			h, _ := b.send("T", half+delay)
			b.pass(time.Minute)
			b.check(b.end(h, true))
			b.same(errors.Is(b.end(h, false), broker.ErrNoMessage), true)
			b.expectAfter(10*time.Second, "T", i+1)
		}
	})
}

func TestTransactionOutlastsItsProducers(t *testing.T) {
	onBench(t, func(b *bench) {
		h, _ := b.send("T", half)
		b.pass(time.Hour)
		b.losePower()
		heir := b.connectProducer("heir")
		b.pass(DefaultCheckInterval - time.Millisecond)
		b.same(heir.questions(), []string{"PGROUP=P;TRANSACTION_CHECK_TIMES=1;REAL_TOPIC=T;TRAN_MSG=true;"})
		b.check(b.end(h, true))
		b.pass(time.Minute)
		b.same(len(heir.questions()), 1)
		b.expect("T", 1)
	})
}

func TestUnansweredTransactionIsSetAside(t *testing.T) {
	onBench(t, func(b *bench) {
		b.Producers.lifetime = time.Hour
		one, two := b.connectProducer("one"), b.connectProducer("two")
		b.send("T", half+"CHECK_IMMUNITY_TIME_IN_SECONDS=20")
		b.pass(19 * time.Second)
		b.same(slices.Concat(one.questions(), two.questions()), []string{})
		b.pass(20 * DefaultCheckInterval)
		b.same(len(one.questions())+len(two.questions()), DefaultMaxChecks)
		b.same(min(len(one.questions()), len(two.questions())), DefaultMaxChecks/2)
		b.expect("T", 0)
		b.same(b.expect(UnresolvedTopic, 1)[0].properties, "PGROUP=P;CHECK_IMMUNITY_TIME_IN_SECONDS=20;TRANSACTION_CHECK_TIMES=15;REAL_TOPIC=T;")
	})
}
