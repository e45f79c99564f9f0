package model

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/filter"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// popping is a model with topic T of two queues, which group G consumes.
type popping struct {
	*testing.T
	*Model
	topic Topic
}

func withPopping(t *testing.T, test func(*popping)) {
	synctest.Test(t, func(t *testing.T) {
		p := &popping{T: t}
		var err error
		p.Model, err = New(Options{Broker: brokertest.New(t)})
		p.check(err)
		t.Cleanup(p.Close)
		p.topic, err = p.Destination("T", 2)
		p.check(err)
		test(p)
	})
}

func (p *popping) check(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

// put stores messages whose first letter is both their tag and their message group.
func (p *popping) put(q broker.Queue, bodies ...string) {
	p.Helper()
	batch := p.Broker.NewBatch()
	for _, body := range bodies {
		letter := []byte(body[:1])
		properties := remoting.AppendProperty(remoting.AppendProperty(nil, PropertyTags, letter), PropertyShardingKey, letter)
		prepared, err := p.Prepare(new([]byte), &Outgoing{Properties: properties, Body: []byte(body)})
		p.check(err)
		prepared.AddTo(batch, &p.topic, q)
	}
	p.check(batch.Commit())
}

// consume pops once without waiting, and acknowledges what it expects.
func (p *popping) consume(pop Pop, want string) {
	p.Helper()
	pop.Topic, pop.Group, pop.MaxMessages, pop.MaxBytes, pop.Invisible = "T", "G", max(len(strings.Fields(want)), 1), 1<<20, time.Minute
	ended, cancel := context.WithCancel(p.Context())
	cancel()
	var bodies []string
	var seqs []broker.Seq
	g, err := p.Pop(ended, pop, func(d *broker.Delivery) error {
		bodies, seqs = append(bodies, string(d.Body)), append(seqs, d.Seq)
		return nil
	})
	p.check(err)
	if got := strings.Join(bodies, " "); got != want {
		p.Fatalf("popped %q, want %q", got, want)
	}
	batch := p.Broker.NewBatch()
	for _, seq := range seqs {
		batch.Ack(g, seq)
	}
	p.check(batch.Commit())
}

func (p *popping) pullTo(offsets ...broker.Offset) {
	p.Helper()
	batch := p.Broker.NewBatch()
	for q, offset := range offsets {
		batch.CommitOffset(p.topic.Stored, GroupName("G"), broker.Queue(q), offset)
	}
	p.check(batch.Commit())
}

func TestWhereANewGroupStartsToPop(t *testing.T) {
	for _, test := range []struct {
		age       time.Duration
		fromFirst bool
		want      string
	}{{time.Minute, false, "old new"}, {YoungAge, false, "new"}, {YoungAge, true, "old new"}} {
		withPopping(t, func(p *popping) {
			p.put(0, "old")
			time.Sleep(test.age)
			p.put(0, "new")
			p.consume(Pop{FromFirst: test.fromFirst}, test.want)
		})
	}
}

func TestPopsTakeOverFromOffsets(t *testing.T) {
	withPopping(t, func(p *popping) {
		p.put(0, "a1", "a2")
		p.put(1, "b1", "b2", "b3")
		p.pullTo(1, 2)
		p.consume(Pop{}, "a2 b3")
		if hasOffset(p.topic.committed("G", 2)) {
			p.Fatal("the offsets still hold the topic back")
		}
	})
}

func TestOvertakenPlaceIsDropped(t *testing.T) {
	for _, test := range []struct {
		pulled                    []broker.Offset
		keepsLeases, keepsOffsets bool
		next                      string
	}{
		{[]broker.Offset{2, 0}, false, true, "b1"},
		{[]broker.Offset{0, 0}, true, false, "a2 b1"},
		{[]broker.Offset{0, 1}, true, true, "a2 b1"},
	} {
		withPopping(t, func(p *popping) {
			p.put(0, "a1", "a2")
			p.put(1, "b1")
			p.consume(Pop{}, "a1")
			p.pullTo(test.pulled...)
			time.Sleep(handoverInterval)
			synctest.Wait()
			if leases, offsets := p.Leases("T", "G") != nil, hasOffset(p.topic.committed("G", 2)); leases != test.keepsLeases || offsets != test.keepsOffsets {
				p.Fatalf("after pulling to %v: leases %v, offsets %v", test.pulled, leases, offsets)
			}
			p.consume(Pop{}, test.next)
		})
	}
}

func TestPopPassesALongStretchThatItsFilterRejects(t *testing.T) {
	wanted, err := filter.Parse("TAG", "y")
	if err != nil {
		t.Fatal(err)
	}
	for _, orderly := range []bool{false, true} {
		withPopping(t, func(p *popping) {
			p.put(0, append(slices.Repeat([]string{"n"}, 2000), "y1", "y2", "y3")...)
			p.consume(Pop{Filter: wanted, Orderly: orderly}, "y1")
			p.consume(Pop{Filter: wanted, Orderly: orderly}, "y2 y3")
			if progress, _ := p.topic.Progress("G"); progress[0] != 2003 {
				p.Fatalf("the group is at %v", progress)
			}
		})
	}
}

func TestMessageThatCannotBeVisitedIsKept(t *testing.T) {
	withPopping(t, func(p *popping) {
		p.put(0, "a")
		failure := errors.New("too large")
		_, err := p.Pop(p.Context(), Pop{Topic: "T", Group: "G", MaxMessages: 1}, func(*broker.Delivery) error { return failure })
		if !errors.Is(err, failure) {
			p.Fatal(err)
		}
		p.consume(Pop{}, "a")
	})
}

// Consumers that ask for batches of any size, and drop some halfway, finish each message group in order.
func TestOrderlyPopsKeepOrderAmongFailingConsumers(t *testing.T) {
	const groups, each = "abcde", 40
	withPopping(t, func(p *popping) {
		for i := range each {
			for _, group := range groups {
				p.put(broker.Queue(i%2), fmt.Sprintf("%c%02d", group, i))
			}
		}
		ctx, cancel := context.WithTimeout(p.Context(), time.Hour)
		defer cancel()
		receipts := p.NewReceipts()
		var mu sync.Mutex
		finished := map[byte]int{}
		var consumers sync.WaitGroup
		for seed := range uint64(4) {
			consumers.Go(func() {
				for random := rand.New(rand.NewPCG(seed, 1)); ctx.Err() == nil; {
					var got []broker.Delivery
					pop := Pop{Topic: "T", Group: "G", Orderly: true, MaxMessages: 1 + random.IntN(8), MaxBytes: 1 << 20, Invisible: time.Second}
					g, err := p.Pop(ctx, pop, func(d *broker.Delivery) error {
						r := *d.Record
						r.Body = slices.Clone(r.Body)
						got = append(got, broker.Delivery{Record: &r, Attempt: d.Attempt})
						return nil
					})
					for _, d := range got {
						if random.IntN(10) == 0 {
							break
						}
						mu.Lock()
						if want := fmt.Sprintf("%c%02d", d.Body[0], finished[d.Body[0]]); string(d.Body) != want {
							p.Errorf("got %s, want %s", d.Body, want)
						}
						finished[d.Body[0]]++
						mu.Unlock()
						err = errors.Join(err, receipts.Ack(g, []string{receipts.Issue(g, d.Seq, d.Attempt, nil)})[0])
					}
					if err != nil {
						p.Error(err)
						return
					}
				}
			})
		}
		consumers.Wait()
		for _, group := range []byte(groups) {
			if finished[group] != each {
				p.Errorf("finished %d of group %c", finished[group], group)
			}
		}
	})
}
