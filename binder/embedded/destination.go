package embedded

import (
	"strings"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/subject"
)

// A destination is a name, and whichever topic it stands for at the moment.
type destination struct {
	broker *broker.Broker
	name   string
	// subject is what its messages are stored under. It is the name, unless NATS
	// would read that as a wildcard, a system subject or broken protocol.
	subject   []byte
	isSubject bool
}

func newDestination(b *broker.Broker, name string) destination {
	d := destination{broker: b, name: name, subject: []byte(name)}
	d.isSubject = subject.IsLiteral(name) && !strings.HasPrefix(name, "$")
	if !d.isSubject {
		d.subject = message.AppendEscaped(nil, d.subject, func(c byte) bool {
			return c <= ' ' || strings.IndexByte("$.*>%\x7f", c) >= 0
		})
	}
	return d
}

// capturer returns the stream that captures the name as a subject, or nil.
func (d destination) capturer() *broker.Topic {
	if !d.isSubject {
		return nil
	}
	return d.broker.TopicCapturing(d.name)
}

// topic returns where a message published now goes.
func (d destination) topic() (*broker.Topic, error) {
	if t := d.capturer(); t != nil {
		return t, nil
	}
	return d.broker.EnsureTopic(d.name, 0)
}
