package workload

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/bench/internal/rawnats"
)

const (
	pullBatch     = 500
	pullsInFlight = 4

	pullSubject = "$JS.API.CONSUMER.MSG.NEXT." + streamName + "." + consumerName
)

func rawPull(ctx context.Context, t *Trial) error {
	return measureConsumer(ctx, t, func(_ jetstream.Consumer, bodies *bodies) error {
		inbox := newInbox()
		conn, err := rawnats.Dial(ctx, t.NATS, inbox.wildcard())
		if err != nil {
			return err
		}
		p := &puller{conn: conn, inbox: inbox, bodies: bodies, count: t.Messages}
		return p.run()
	})
}

// puller consumes count messages. It answers each read with one write: an ack for
// every message, then as many pulls as were used up.
type puller struct {
	conn   *rawnats.Conn
	inbox  inbox
	bodies *bodies
	count  int

	requested, received int
	out                 []byte
}

func (p *puller) run() error {
	for {
		p.appendPulls()
		if len(p.out) > 0 {
			if err := p.conn.Write(p.out); err != nil {
				return err
			}
			p.out = p.out[:0]
		}
		if p.received == p.count {
			return p.conn.Await(func(m *rawnats.Msg) error { return p.inbox.checkReply(m, p.count) })
		}
		if err := p.conn.Read(p.checkAndAck); err != nil {
			return fmt.Errorf("after %d messages: %w", p.received, err)
		}
	}
}

func (p *puller) appendPulls() {
	for p.requested < p.count && p.requested-p.received <= (pullsInFlight-1)*pullBatch {
		batch := min(pullBatch, p.count-p.requested)
		request := fmt.Appendf(nil, `{"batch":%d,"expires":%d}`, batch, rawnats.Patience)
		p.out = rawnats.AppendPub(p.out, []byte(pullSubject), p.inbox.subject(p.requested), request)
		p.requested += batch
	}
}

func (p *puller) checkAndAck(m *rawnats.Msg) error {
	if len(m.Reply) == 0 {
		return fmt.Errorf("pull was answered with %q", m.Header)
	}
	if err := p.bodies.check(m.Body, p.received); err != nil {
		return err
	}
	p.received++
	var confirmTo []byte
	if p.received == p.count {
		confirmTo = p.inbox.subject(p.count)
	}
	p.out = rawnats.AppendPub(p.out, m.Reply, confirmTo, []byte("+ACK"))
	return nil
}
