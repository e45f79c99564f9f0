package jetstream

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/ingest"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

// announcer is the state of stored, which the broker calls one round at a time.
type announcer struct {
	out             *router.Publisher
	subject, header []byte
	lastDropReport  time.Time
}

// stored shows core subscribers what other doors have committed, and republishes.
func (s *Service) stored(messages []broker.Stored) {
	var stream *ingest.Stream
	for i := range messages {
		m := &messages[i]
		config := m.Topic.Config()
		if m.Dialect != message.NATS && config.Origin != broker.Channel && config.Origin != broker.Internal {
			s.announcer.send(s.options.Router, &m.Message)
		}
		if !config.Announce {
			continue
		}
		if stream == nil || stream.Topic != m.Topic {
			stream = s.catalog.stream(m.Topic)
		}
		if stream != nil && !s.intake.Republish(stream, m) && time.Since(s.announcer.lastDropReport) > time.Minute {
			s.announcer.lastDropReport = time.Now()
			s.options.Logger.Warn("dropping republished messages, since they cannot be sent on fast enough", "stream", stream.Config.Name)
		}
	}
	s.announcer.out.Flush()
}

// send reaches subscribers only. A stream that captures the subject has the message already.
func (a *announcer) send(r *router.Router, m *message.Message) {
	if a.subject = api.AppendSubject(a.subject[:0], m); !r.HasInterest(a.subject) {
		return
	}
	a.header = m.AppendNATSHeader(a.header[:0])
	body, _ := m.PlainBody()
	a.out.Send(&router.Message{Subject: a.subject, Header: a.header, Body: body})
}
