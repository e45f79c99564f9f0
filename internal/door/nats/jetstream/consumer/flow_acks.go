package consumer

import (
	"strconv"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

// Under the ack policy flow_control, a subscriber acknowledges by saying how far it has come in its
// answer to a flow control request.

const lastStreamHeader = "Nats-Last-Stream"

func (c *consumer) acksByFlow() bool { return c.config.Load().AckPolicy == spec.AckFlowControl }

// askForAcks sends a request if at least this many messages are unacknowledged and none is under way.
func (p *push) askForAcks(o *broker.Outlook, least int) {
	if p.acksByFlow() && p.window.request == nil && o.InFlight >= least {
		p.flowAckLimit.Store(uint64(o.Passed))
		p.requestFlow()
	}
}

// ackByFlow reports whether an answer acknowledges anything. If so, the window opens once that is applied,
// or the consumer would find itself still full and ask again.
func (s *Service) ackByFlow(p *router.Publisher, a flowAnswer, m *router.Message) bool {
	answer := message.Message{Header: m.Header}
	text, _ := answer.Get(lastStreamHeader)
	last, err := strconv.ParseUint(string(text), 10, 64)
	// A subscriber may repeat a heartbeat's sequence, which can lie past the last delivery.
	if last = min(last, a.to.flowAckLimit.Load()); err != nil || last == 0 || !a.to.acksByFlow() {
		return false
	}
	pending, se := s.sessionOf(p)
	if se.find(&s.registry, []byte(a.to.key)) != a.to {
		return false
	}
	se.answered = true
	se.ack(pending.Batch, a.to, receipt{attempt: 1, seq: broker.Seq(last)})
	pending.Observe(nil, a)
	return true
}

func (a flowAnswer) AppendAnswer(dst, _ []byte, _ *broker.Result) ([]byte, bool) {
	a.openWindow()
	return dst, false
}
