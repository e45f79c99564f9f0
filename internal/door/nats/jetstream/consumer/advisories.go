package consumer

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
)

// event begins every consumer's advisory.
type event struct {
	api.Event
	identity
}

func (id identity) event(kind string) event { return event{api.NewEvent(kind), id} }

func (s *Service) advise(about identity, token string, advisory any) {
	s.mux.Advise(api.AdvisoryPrefix+"CONSUMER."+token+"."+about.dotted(), advisory)
}

func (c *consumer) adviseAction(token, action string) {
	c.service.advise(c.identity, token, struct {
		event
		Action string `json:"action"`
	}{c.event("consumer_action"), action})
}

func (c *consumer) advisePause(config *spec.Config) {
	until := config.PausedUntil()
	c.service.advise(c.identity, "PAUSE", struct {
		event
		Paused     bool      `json:"paused"`
		PauseUntil time.Time `json:"pause_until"`
	}{c.event("consumer_pause"), time.Now().Before(until), until})
}

func (c *consumer) advisePinned(group, id string) {
	c.service.advise(c.identity, "PINNED", struct {
		event
		Account string `json:"account"`
		Group   string `json:"group"`
		ID      string `json:"pinned_id"`
	}{c.event("consumer_group_pinned"), api.Account, group, id})
}

func (c *consumer) adviseUnpinned(group, reason string) {
	c.service.advise(c.identity, "UNPINNED", struct {
		event
		Account string `json:"account"`
		Group   string `json:"group"`
		Reason  string `json:"reason"`
	}{c.event("consumer_group_unpinned"), api.Account, group, reason})
}

// deliveryEvent is an advisory about one message.
type deliveryEvent struct {
	event
	ConsumerSeq uint64        `json:"consumer_seq,omitempty"`
	StreamSeq   broker.Seq    `json:"stream_seq"`
	AckTime     time.Duration `json:"ack_time,omitempty"`
	Deliveries  uint64        `json:"deliveries"`
	Reason      string        `json:"reason,omitempty"`
}

func (id identity) deliveryEvent(kind string, r receipt) deliveryEvent {
	return deliveryEvent{event: id.event(kind), ConsumerSeq: r.number, StreamSeq: r.seq, Deliveries: r.attempt}
}

func (c *consumer) adviseVerdict(token, kind string, r receipt, reason string) {
	e := c.deliveryEvent(kind, r)
	e.Reason = reason
	c.service.advise(c.identity, token, e)
}

func (s *Service) adviseGaveUp(about identity, seq broker.Seq, attempts int) {
	s.advise(about, "MAX_DELIVERIES", about.deliveryEvent("max_deliver", receipt{attempt: uint64(attempts), seq: seq}))
}

// reportSample publishes how long an ack took, if its delivery was picked.
func (c *consumer) reportSample(r receipt) {
	if at, picked := c.samples.take(r.seq); picked {
		e := c.deliveryEvent("", r)
		e.Type, e.AckTime = "io.nats.jetstream.metric.v1.consumer_ack", time.Since(at)
		c.service.mux.Advise("$JS.EVENT.METRIC.CONSUMER.ACK."+c.key, e)
	}
}
