package router

// Recipient is a subscription that a traced message matched.
type Recipient struct {
	Subscription
	Sink Sink
	// Node, if set, is the other node that it was sent to, and all that is known.
	Node string
	// Echo is set if it was passed over as the own of a NoEcho client.
	Echo bool
}

// trace collects the recipients of the message being routed.
type trace struct {
	deliver    bool
	recipients []Recipient
}

func (t *trace) add(s *subscription, echo bool) {
	t.recipients = append(t.recipients, Recipient{Subscription: s.describe(), Sink: s.client.sink, Echo: echo})
}

// Trace is Publish, and also reports who got m. Handlers are given forHandlers
// in its place, which has the same subject.
func (c *Client) Trace(m, forHandlers *Message) (recipients []Recipient, taken bool) {
	recipients, delivered := c.follow(m, &trace{deliver: true})
	return recipients, c.runHandlers(forHandlers) || delivered
}

// Rehearse reports which subscriptions would get m. It delivers nothing, runs
// no handler and uses up no subscription.
func (c *Client) Rehearse(m *Message) (recipients []Recipient, wouldDeliver bool) {
	return c.follow(m, &trace{})
}

func (c *Client) follow(m *Message, t *trace) (recipients []Recipient, delivered bool) {
	w, skip := c.workspace(), c.skipped()
	w.published.update(c.router, m.Subject)
	for s := range subscribers(w.published.nodes) {
		if s.client == skip && s.group == nil {
			t.add(s, true)
		}
	}
	w.trace = t
	delivered = c.fanOut(&w.published, m, skip)
	w.trace = nil
	return t.recipients, delivered
}
