package jetstream

import (
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/ingest"
)

// republish sends on the new messages of the streams that ask for it.
func (s *Service) republish(messages []broker.Stored) {
	var stream *ingest.Stream
	for i := range messages {
		m := &messages[i]
		if !m.Topic.Config().Announce {
			continue
		}
		if stream == nil || stream.Topic != m.Topic {
			stream = s.catalog.stream(m.Topic)
		}
		if stream != nil && !s.intake.Republish(stream, m) {
			s.options.Logger.Warn("dropping republished messages, since they cannot be sent on fast enough", "stream", stream.Config.Name)
		}
	}
}
