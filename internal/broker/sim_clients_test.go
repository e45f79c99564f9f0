package broker

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"example.com/tribus/internal/message"
)

const (
	ledgerTopic   = "ledger"
	registerTopic = "registers"
	heldTopic     = "held"
)

var (
	anyOrder = GroupName{"test", "any"}
	keyOrder = GroupName{"test", "ordered"}
)

func declareTopics(b *Broker) error {
	for _, name := range []string{ledgerTopic, registerTopic, heldTopic} {
		if _, err := b.CreateTopic(TopicConfig{Name: name, Queues: 2}); err != nil && !errors.Is(err, ErrTopicExists) {
			return err
		}
	}
	for _, name := range []GroupName{anyOrder, keyOrder} {
		config := GroupConfig{Name: name, AckWait: time.Second, OrderBySubject: name == keyOrder}
		if _, err := b.Topic(ledgerTopic).CreateGroup(config, Start{}); err != nil && !errors.Is(err, ErrGroupExists) {
			return err
		}
	}
	return nil
}

// A simClient does one kind of thing again and again, through whichever node it picks.
type simClient struct {
	*rand.Rand
	sim   *simulation
	name  string
	sent  int
	steps sync.WaitGroup
}

func (s *simulation) startClients(running *sync.WaitGroup, stop <-chan struct{}) {
	for i, step := range []func(*simClient, *process){
		(*simClient).publish, (*simClient).publish, (*simClient).consume, (*simClient).consume,
		(*simClient).useRegister, (*simClient).useRegister, (*simClient).useRegister,
		(*simClient).hold, (*simClient).administer, (*simClient).administer,
	} {
		c := &simClient{Rand: s.random(uint64(1000 + i)), sim: s, name: fmt.Sprint("c", i)}
		running.Go(func() {
			for !isClosed(stop) {
				time.Sleep(time.Duration(c.IntN(400)) * time.Millisecond)
				nodes := s.members()
				if p := nodes[c.IntN(len(nodes))].running(); p != nil && hasTopics(p.broker) {
					step(c, p)
				}
			}
			c.steps.Wait()
		})
	}
}

func hasTopics(b *Broker) bool {
	ledger := b.Topic(ledgerTopic)
	return ledger != nil && ledger.Group(keyOrder) != nil && b.Topic(registerTopic) != nil && b.Topic(heldTopic) != nil
}

// heard is what a client learns of a result.
func (p *process) heard(r Result) Result {
	if p.dead.Load() {
		return Result{Err: ErrOutcomeUnknown}
	}
	return r
}

func (p *process) commit(add func(*Batch)) Result { return p.heard(p.broker.commit(add)) }

// publish does not wait. A body is its source, which must keep its order, and a number.
func (c *simClient) publish(p *process) {
	for range 1 + c.IntN(3) {
		c.sent++
		body := fmt.Sprintf("%s-%s-%d %d %s", c.name, p.node.name, p.start, c.sent, strings.Repeat("x", c.IntN(200)))
		batch := p.broker.NewBatch()
		batch.Append(p.broker.Topic(ledgerTopic), AnyQueue, &message.Message{Subject: fmt.Append(nil, "k", c.IntN(6)), Body: []byte(body)})
		c.steps.Add(1)
		batch.Submit(func() {
			c.sim.history.published(body, p.heard(batch.Results()[0]))
			c.steps.Done()
		})
	}
}

func (c *simClient) consume(p *process) {
	name := []GroupName{anyOrder, keyOrder}[c.IntN(2)]
	c.sim.consume(p, name, 1+c.IntN(12), func() int { return c.IntN(12) })
}

// consume declines a message if chance gives 0, hands it back if 1, drops it if 2, and otherwise acks it.
func (s *simulation) consume(p *process, name GroupName, limit int, chance func() int) {
	h, g := &s.history, p.broker.Topic(ledgerTopic).Group(name)
	batch, began := p.broker.NewBatch(), h.tick()
	acks := map[int]Seq{}
	_, _ = g.Take(limit, func(d *Delivery) bool {
		choice := chance()
		if choice == 0 || p.dead.Load() {
			return false
		}
		h.delivered(delivery{name, d.Seq, string(d.Subject), string(d.Body), began, h.tick()})
		if choice == 1 {
			batch.Nak(g, d.Seq, 0)
		} else if choice > 2 {
			acks[batch.Len()] = d.Seq
			batch.Ack(g, d.Seq)
		}
		return true
	})
	for _, seq := range acks {
		h.note(&h.ackSent, groupSeq{name, seq})
	}
	_ = batch.Commit()
	for i, seq := range acks {
		if p.heard(batch.Results()[i]).Err == nil {
			h.note(&h.ackConfirmed, groupSeq{name, seq})
		}
	}
}

// useRegister reads a key's revision, or writes it, or writes it if it has the revision last seen.
func (c *simClient) useRegister(p *process) {
	t, h := p.broker.Topic(registerTopic), &c.sim.history
	c.sent++
	op := registerOp{key: fmt.Sprint("r", c.IntN(2)), called: h.tick()}
	stale, err := t.LastSeq(Filter{op.key}, never)
	if err != nil {
		return
	}
	if kind := c.IntN(4); kind < 2 {
		if c.sim.flaw != readsNotRefreshed && p.broker.Refresh(t) != nil {
			return
		}
		op.result.Seq, op.result.Err = t.LastSeq(Filter{op.key}, never)
		op.result = p.heard(op.result)
	} else {
		op.value, op.expects = fmt.Sprint(c.name, "-", c.sent), Expected{stale, kind == 3}
		op.result = p.commit(func(batch *Batch) {
			batch.AppendWith(t, 0, &message.Message{Subject: []byte(op.key), Body: []byte(op.value)}, &AppendOptions{ExpectLastOnSubject: op.expects})
		})
	}
	op.returned = h.tick()
	h.add(func() { h.registers = append(h.registers, op) })
}

// hold delays a message, or begins a transaction and sends it two verdicts through different nodes.
func (c *simClient) hold(p *process) {
	c.sent++
	h := &c.sim.history
	o := AppendOptions{HoldUntil: after(now(), time.Duration(c.IntN(2000))*time.Millisecond), Hold: []Hold{UntilDue, UntilDecided}[c.IntN(2)]}
	m := &heldMessage{body: fmt.Sprint(c.name, "-", c.sent), options: o}
	m.result = p.commit(func(batch *Batch) {
		batch.AppendWith(p.broker.Topic(heldTopic), 0, &message.Message{Subject: []byte("h"), Body: []byte(m.body)}, &o)
	})
	h.add(func() { h.held = append(h.held, m) })
	if m.result.Err != nil || o.Hold == UntilDue {
		return
	}
	nodes := c.sim.members()
	for i, result := range []*Result{&m.commit, &m.rollback} {
		*result = Result{Err: ErrUnavailable}
		if via := nodes[c.IntN(len(nodes))].running(); via != nil && hasTopics(via.broker) {
			c.steps.Go(func() {
				*result = via.commit(func(batch *Batch) {
					batch.Decide(via.broker.Topic(heldTopic), m.result.Held, UntilDecided, Verdict{Drop: i == 1})
				})
			})
		}
	}
}

// administer makes, changes, uses and deletes topics that vie for subjects. No outcome is expected of
// it, except that the nodes agree and no subject is captured twice.
func (c *simClient) administer(p *process) {
	b, name := p.broker, fmt.Sprint("t", c.IntN(3))
	subjects := []string{fmt.Sprint("s", c.IntN(4), ".>")}
	t := b.Topic(name)
	if t == nil {
		_, _ = b.CreateTopic(TopicConfig{
			Name: name, Subjects: subjects, Queues: 2, Retention: Retention(c.IntN(3)), DuplicateWindow: time.Second,
			MaxAge: time.Duration(c.IntN(3)) * time.Second, MaxPerSubject: c.Uint64N(3), Volatile: c.IntN(4) == 0,
		})
		return
	}
	config := GroupConfig{Name: GroupName{"test", "g"}, AckWait: 300 * time.Millisecond, MaxAttempts: c.IntN(3), DeadLetterTopic: "dead"}
	if c.IntN(2) == 0 {
		config.Filter = Filter{"a.1"}
	}
	batch, g := b.NewBatch(), t.Group(config.Name)
	switch n := c.IntN(16); {
	case n == 0:
		_ = b.DeleteTopic(t)
	case n < 3:
		_ = b.UpdateTopic(t, func(config *TopicConfig) error { config.Subjects = subjects; return nil })
	case n < 9:
		for range 1 + c.IntN(8) {
			m := &message.Message{Subject: fmt.Append(nil, "a.", c.IntN(4)), Body: make([]byte, c.IntN(400))}
			batch.AppendWith(t, AnyQueue, m, &AppendOptions{ID: fmt.Append(nil, c.IntN(50)), TTL: time.Duration(c.IntN(3)) * time.Second})
		}
		batch.Remove(t, Seq(c.IntN(20)), true)
		batch.CommitOffset(t, config.Name, 0, Offset(c.IntN(9)))
	case g == nil:
		_, _ = t.CreateGroup(config, Start{})
	case n == 9:
		_ = g.Reset(Start{})
	case n == 10:
		_ = g.Update(config)
	case n == 11:
		_ = g.Delete()
	default:
		_, _ = g.Take(4, func(d *Delivery) bool {
			if c.IntN(2) == 0 {
				batch.Ack(g, d.Seq)
			}
			return true
		})
	}
	_ = batch.Commit()
}
