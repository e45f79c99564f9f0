package workload

import (
	"context"
	"fmt"

	"example.com/tribus/bench/internal/rawnats"
)

// requester is a raw connection that sends numbered messages with reply subjects.
type requester struct {
	conn   *rawnats.Conn
	inbox  inbox
	frames *frames
}

func dialRequester(ctx context.Context, addr string, bodies *bodies) (*requester, error) {
	inbox := newInbox()
	conn, err := rawnats.Dial(ctx, addr, inbox.wildcard())
	if err != nil {
		return nil, err
	}
	return &requester{conn: conn, inbox: inbox, frames: newFrames(bodies, inbox, subject)}, nil
}

// exchange sends message i and checks its reply.
func (r *requester) exchange(i int, check func(reply []byte) error) error {
	if err := r.frames.send(r.conn, i, i+1); err != nil {
		return err
	}
	return r.conn.Await(func(m *rawnats.Msg) error {
		if err := r.inbox.checkReply(m, i); err != nil {
			return err
		}
		return check(m.Body)
	})
}

// publishWindow is how many durable publishes may await their acks.
const publishWindow = 1000

// publishPipelined stores count messages in an empty stream, replacing the acked
// ones in flight after every read.
func (r *requester) publishPipelined(count int) error {
	sent, acked := 0, 0
	check := func(m *rawnats.Msg) error {
		if err := r.inbox.checkReply(m, acked); err != nil {
			return err
		}
		acked++
		return checkPubAck(m.Body, acked)
	}
	for acked < count {
		limit := min(acked+publishWindow, count)
		if err := r.frames.send(r.conn, sent, limit); err != nil {
			return err
		}
		sent = limit
		if err := r.conn.Read(check); err != nil {
			return fmt.Errorf("after %d acks: %w", acked, err)
		}
	}
	return nil
}
