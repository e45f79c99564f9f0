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

// publishPipelined stores count messages in an empty stream.
func (r *requester) publishPipelined(count int) error {
	send := func(from, to int) error { return r.frames.send(r.conn, from, to) }
	return pipeline(r.conn, r.inbox, streamName, 0, count, send)
}

// pipeline sends messages from up to but not including to, replacing the acked
// ones in flight after every read. Message i must be given sequence i+1.
func pipeline(conn *rawnats.Conn, replyTo inbox, stream string, from, to int, send func(from, to int) error) error {
	sent, acked := from, from
	check := func(m *rawnats.Msg) error {
		if err := replyTo.checkReply(m, acked); err != nil {
			return err
		}
		acked++
		return checkPubAck(m.Body, stream, acked)
	}
	for acked < to {
		limit := min(acked+publishWindow, to)
		if err := send(sent, limit); err != nil {
			return err
		}
		sent = limit
		if err := conn.Read(check); err != nil {
			return fmt.Errorf("after %d acks: %w", acked, err)
		}
	}
	return nil
}
