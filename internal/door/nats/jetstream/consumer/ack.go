package consumer

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/router"
)

const ackPrefix = "$JS.ACK."

// receipt is what an ack subject says of a delivery.
type receipt struct {
	attempt, number uint64
	seq             broker.Seq
}

// handleAck takes a subscriber's answer to a delivery, of which an ack is only the commonest.
func (s *Service) handleAck(p *router.Publisher, m *router.Message) bool {
	pending, se := s.sessionOf(p)
	rest := m.Subject[len(ackPrefix):]
	c := se.recent
	if c == nil || len(rest) <= len(c.key) || rest[len(c.key)] != '.' || string(rest[:len(c.key)]) != c.key {
		if c = se.find(&s.registry, firstTwoTokens(rest)); c == nil {
			return false
		}
	}
	r, ok := parseReceipt(rest[len(c.key)+1:])
	if !ok {
		return false
	}
	if se.leader != "" && se.forwardAck(p, c, m) {
		return true
	}
	// With no leader in reach, the broker keeps the answer for the next one.
	se.answered = true

	switch batch, body := pending.Batch, m.Body; {
	case len(body) == 0 || string(body) == "+ACK" || string(body) == "+OK":
		se.ack(batch, c, r)
		pending.Answer(m.Reply, confirmAck{}, nil)
	case cutVerb(&body, "+NXT"):
		se.ack(batch, c, r)
		se.pull(p, c, m.Reply, body)
	case cutVerb(&body, "-NAK"):
		batch.Nak(c.group, r.seq, nakDelay(body))
		pending.Answer(m.Reply, confirmHint{}, nil)
		c.adviseVerdict("MSG_NAKED", "nak", r, "")
	case string(body) == "+WPI":
		batch.Extend(c.group, r.seq)
		pending.Answer(m.Reply, confirmHint{}, nil)
	case cutVerb(&body, "+TERM"):
		batch.Terminate(c.group, r.seq, string(body))
		se.highestAck = max(se.highestAck, r.seq)
		pending.Answer(m.Reply, confirmAck{}, nil)
		c.adviseVerdict("MSG_TERMINATED", "terminated", r, string(body))
	default:
		pending.Say(m.Reply, nil)
	}
	return true
}

// forwardAck sends an answer to the leader, and reports whether it could. A pull that comes with it is
// relayed like any other.
func (se *session) forwardAck(p *router.Publisher, c *consumer, m *router.Message) bool {
	request := m.Body
	if !cutVerb(&request, "+NXT") {
		return p.Forward(se.leader, ackService, m)
	}
	sent := p.Forward(se.leader, ackService, &router.Message{Subject: m.Subject})
	if sent {
		se.pull(p, c, m.Reply, request)
	}
	return sent
}

// cutVerb reports whether a body begins with a verb, and if so leaves only the verb's argument.
func cutVerb(body *[]byte, verb string) bool {
	argument, found := bytes.CutPrefix(*body, []byte(verb))
	if found {
		*body = bytes.TrimSpace(argument)
	}
	return found
}

func (se *session) ack(batch *broker.Batch, c *consumer, r receipt) {
	batch.Ack(c.group, r.seq)
	se.highestAck = max(se.highestAck, r.seq)
	if c.samples.percent.Load() > 0 {
		c.reportSample(r)
	}
}

// confirmAck sends the empty message that confirms an answer. The protocol has no way to refuse one,
// so a failure is told by silence.
type confirmAck struct{}

func (confirmAck) AppendAnswer(dst, _ []byte, r *broker.Result) ([]byte, bool) {
	return dst, r.Err == nil
}

// confirmHint is confirmAck for an answer that ends nothing, and so is harmless if it comes to nothing.
type confirmHint struct{}

func (confirmHint) AppendAnswer(dst, _ []byte, r *broker.Result) ([]byte, bool) {
	return dst, r.Err == nil || errors.Is(r.Err, broker.ErrNotDelivered)
}

// firstTwoTokens returns nothing unless a third follows.
func firstTwoTokens(subject []byte) []byte {
	second := bytes.IndexByte(subject, '.') + 1
	if length := bytes.IndexByte(subject[second:], '.'); length >= 0 {
		return subject[:second+length]
	}
	return nil
}

// parseReceipt reads the first three numbers of "<attempt>.<stream seq>.<consumer seq>.<time>.<remaining>".
func parseReceipt(text []byte) (receipt, bool) {
	attempt, text := cutNumber(text)
	seq, text := cutNumber(text)
	number, text := cutNumber(text)
	return receipt{attempt, number, broker.Seq(seq)}, len(text) > 0
}

// cutNumber reads digits and the dot that ends them. If there is anything else, no text is left.
func cutNumber(text []byte) (n uint64, rest []byte) {
	const maxDigits = 19 // More could overflow.
	for i, c := range text[:min(len(text), maxDigits+1)] {
		if c == '.' {
			return n, text[i+1:]
		}
		if c -= '0'; c > 9 {
			break
		}
		n = 10*n + uint64(c)
	}
	return 0, nil
}

// nakDelay reads `{"delay":ns}` or a duration such as "2s". Anything else is no delay.
func nakDelay(text []byte) time.Duration {
	if len(text) == 0 {
		return 0
	}
	var options struct {
		Delay time.Duration `json:"delay"`
	}
	if text[0] != '{' {
		options.Delay, _ = time.ParseDuration(string(text))
	} else if json.Unmarshal(text, &options) != nil {
		return 0
	}
	return options.Delay
}
