package broker

import (
	"context"
	"errors"
	"time"

	"example.com/tribus/internal/store/varint"
)

// A node that does not lead a group's topic asks the leader to Take for it. The request is the shard,
// topic, group and limit. The answer is an index that covers the leases, and then each delivery's
// sequence, attempt, number and remaining count. The messages are read from the asker's own copy.
const (
	takeService = "take"
	takeTimeout = 3 * time.Second
	// takePause keeps a caller from spinning while a dead leader is yet to be replaced, or while a
	// lease has run out by this node's clock and not by the leader's.
	takePause = 50 * time.Millisecond
	// maxTakenBytes bounds what a caller may have to hand back.
	maxTakenBytes = 8 << 20
)

// servable reports whether Take can work here now. One that declines a message of a group without acks
// could not hand it back, so only the leader serves those.
func (g *Group) servable() bool {
	s := g.topic.shard
	return s.leads() || s.leaderName() != "" && g.Config().Acks != AckNone
}

func (g *Group) takeFromLeader(limit int, visit func(*Delivery) bool) (int, error) {
	if err := g.lockCounted(); err != nil {
		return 0, err
	}
	t, b := g.topic, g.topic.broker
	g.leases.anyDue(now())
	ready := g.ready()
	t.shard.mu.Unlock()
	if !ready {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(b.replication.ctx, takeTimeout)
	defer cancel()
	request := varint.AppendAll(nil, uint64(t.shard.number), uint64(t.id), uint64(g.id), uint64(limit))
	answer, err := b.Cluster().Network().Call(ctx, t.Leader(), takeService, request)
	in := varint.NewReader(answer)
	if err == nil {
		err = b.commit(func(batch *Batch) {
			batch.results = append(batch.results, Result{})
			batch.reads = append(batch.reads, read{batch: batch, shard: t.shard, index: in.Uint()})
		}).Err
	}
	if err != nil || !in.More() && g.hasDueLease() {
		// Whatever the leader did hand out comes again when its lease runs out.
		if !b.pause(takePause) {
			return 0, ErrClosed
		}
		return 0, nil
	}
	return g.visitTaken(in, visit)
}

func (g *Group) hasDueLease() bool {
	g.topic.shard.mu.Lock()
	defer g.topic.shard.mu.Unlock()
	return g.leases.anyDue(now())
}

func (g *Group) visitTaken(in *varint.Reader, visit func(*Delivery) bool) (taken int, err error) {
	c := g.topic.log.Cursor(0)
	defer c.Release()
	declined := g.topic.broker.NewBatch()
	for in.More() {
		seq := Seq(in.Uint())
		d := &Delivery{Attempt: int(in.Int()), Number: in.Uint(), Remaining: in.Uint()}
		if declined.Len() == 0 {
			if d.Record, err = c.Get(seq); d.Record == nil && err == nil {
				continue
			}
			if err == nil && visit(d) {
				taken++
				continue
			}
		}
		declined.HandBack(g, seq)
	}
	if declined.Len() > 0 {
		declined.Submit(nil)
	}
	return taken, err
}

var errNotLeader = errors.New("this node does not lead the topic")

func (r *replication) answerTake(_ context.Context, _ string, request []byte) (answer []byte, err error) {
	in := varint.NewReader(request)
	number, topic, group, limit := in.Uint(), topicID(in.Uint()), groupID(in.Uint()), int(in.Int())
	if in.Err() != nil || number >= uint64(shardCount) {
		return nil, varint.ErrMalformed
	}
	err = ErrClosed
	r.broker.runTask(func() { answer, err = r.takeFor(r.broker.shards[number], topic, group, limit) })
	return answer, err
}

func (r *replication) takeFor(s *shard, topic topicID, group groupID, limit int) ([]byte, error) {
	var g *Group
	s.mu.Lock()
	term := s.leadingTerm.Load()
	if t := s.topics[topic]; t != nil {
		g = t.groups.byID[group]
	}
	s.mu.Unlock()
	if term == 0 {
		return nil, errNotLeader
	}
	var deliveries []byte
	if g != nil {
		bytes := 0
		g.taking.Lock()
		// The asker meets a damaged message, or a deleted group, for itself.
		_, _ = g.takeAsLeader(limit, func(d *Delivery) bool {
			if bytes >= maxTakenBytes {
				return false
			}
			bytes += len(d.Header) + len(d.Body)
			deliveries = varint.AppendAll(deliveries, uint64(d.Seq), uint64(d.Attempt), d.Number, d.Remaining)
			return true
		})
		g.taking.Unlock()
	}
	// The asker must see these leases, and those of the leader's own callers, or it would ask again at once.
	r.broker.Sync()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leadingTerm.Load() != term {
		return nil, errNotLeader
	}
	return append(varint.Append(nil, s.applied), deliveries...), nil
}
