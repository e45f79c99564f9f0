package ingest

import (
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/router"
)

// Republish sends on a message that has just committed, if its stream says so. Like any core message,
// it arrives at most once. It reports false if it had to be dropped.
func (in *Intake) Republish(s *Stream, stored *broker.Stored) bool {
	if s.republish == nil {
		return true
	}
	subject := api.AppendSubject(nil, &stored.Message)
	destination, ok := s.republish.Apply(nil, subject)
	if !ok || !api.MaySendTo(string(destination)) {
		return true
	}
	body, _ := stored.PlainBody()
	block := header.From(nil, &stored.Message).AddPlace(s.Config.Name, subject, uint64(stored.Seq), stored.Time).
		AddNumber(header.LastSequence, uint64(stored.PreviousOnSubject))
	if s.Config.Republish.HeadersOnly {
		block, body = block.AddNumber(header.MsgSize, uint64(len(body))), nil
	}
	return in.replies.Post(&router.Message{Subject: destination, Header: block.End(), Body: body})
}
