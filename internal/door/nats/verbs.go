package nats

import (
	"bytes"
	"errors"
	"fmt"

	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/router"
	"example.com/tribus/internal/subject"
)

// reservedReplies may not begin a reply subject. Otherwise a client could have
// a responder, or the server itself, acknowledge or delete things for it.
var reservedReplies = [...]string{"$JS.", "_R_.", "_GR_."}

// handle acts on one frame. An error ends the connection.
func (c *conn) handle(op *wire.Op) error {
	switch op.Verb {
	case wire.Pub:
		c.publish(op)
	case wire.Sub:
		c.active = true
		c.subscribe(op)
	case wire.Unsub:
		c.active = true
		c.client.Unsubscribe(op.SID, op.Limit)
		c.confirm()
	case wire.Ping:
		c.meter()
		c.client.Settle()
		c.client.Write(wire.PongFrame)
		c.greet()
	case wire.Pong:
		c.keepalive.answered()
	case wire.Connect:
		return c.connect(op.Text)
	case wire.ClientErr:
		return fmt.Errorf("client reported an error: %q", op.Text)
	}
	return nil
}

func (c *conn) confirm() {
	if c.options.Verbose {
		c.client.Write(wire.OKFrame)
	}
}

func (c *conn) publish(op *wire.Op) {
	if c.options.Pedantic && !subject.IsLiteralBytes(op.Subject) {
		// Upstream complains and goes on to deliver.
		c.client.Write(wire.ErrInvalidPublishSubject.Frame())
	}
	if len(op.Reply) > 0 && isReserved(op.Reply) {
		c.client.Write(wire.ReplyViolation(op.Reply).Frame())
		return
	}
	c.confirm()

	m := &c.message
	m.Subject, m.Reply, m.Header, m.Body = op.Subject, op.Reply, op.Header, op.Body
	if domain := c.server.domain; len(domain) > 0 {
		m.Subject = domain.resolve(m.Subject)
	}
	c.unmetered.Count(m)
	var taken bool
	if mayBeTraced(m.Header) {
		taken = c.publishTraced(m)
	} else {
		taken = c.client.Publish(m)
	}
	if !taken && len(op.Reply) > 0 && c.options.NoResponders {
		c.client.SendToSelf(&router.Message{Subject: op.Reply, Header: wire.NoResponders(op.Subject)})
	}
}

func isReserved(reply []byte) bool {
	for _, prefix := range &reservedReplies {
		if len(reply) > len(prefix) && reply[1] == prefix[1] && bytes.HasPrefix(reply, []byte(prefix)) {
			return true
		}
	}
	return false
}

func (c *conn) subscribe(op *wire.Op) {
	switch err := c.client.Subscribe(op.Subject, op.Queue, op.SID); {
	case err == nil:
		c.confirm()
	case errors.Is(err, router.ErrTooManySubscriptions):
		c.client.Write(wire.ErrMaxSubscriptions.Frame())
	default:
		c.client.Write(wire.ErrInvalidSubject.Frame())
	}
}
