package workload

import (
	"context"

	"example.com/tribus/bench/internal/rawnats"
)

// draft is a message before it is framed. The header may be empty.
type draft struct {
	subject, header, body []byte
}

// composer is a raw publisher for messages that differ too much for a ring of
// frames: each has a subject or a header of its own.
type composer struct {
	conn   *rawnats.Conn
	inbox  inbox
	stream string
	// compose makes the draft into message i, reusing its memory.
	compose func(d *draft, i int)

	draft      draft
	reply, out []byte
}

func dialComposer(ctx context.Context, t *Trial, stream string, compose func(*draft, int)) (*composer, error) {
	inbox := newInbox()
	conn, err := rawnats.Dial(ctx, t.NATS, inbox.wildcard())
	return &composer{conn: conn, inbox: inbox, stream: stream, compose: compose}, err
}

// publish stores messages from up to but not including to, after the earlier ones.
func (c *composer) publish(from, to int) error {
	return pipeline(c.conn, c.inbox, c.stream, from, to, c.send)
}

func (c *composer) send(from, to int) error {
	if from == to {
		return nil
	}
	c.out = c.out[:0]
	for i := from; i < to; i++ {
		d := &c.draft
		c.compose(d, i)
		c.reply = c.inbox.appendSubject(c.reply[:0], i)
		if len(d.header) == 0 {
			c.out = rawnats.AppendPub(c.out, d.subject, c.reply, d.body)
		} else {
			c.out = rawnats.AppendHPub(c.out, d.subject, c.reply, d.header, d.body)
		}
	}
	return c.conn.Write(c.out)
}
