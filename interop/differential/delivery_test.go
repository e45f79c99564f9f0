//go:build interop

package differential

import (
	"fmt"
	"maps"
	"slices"
)

func (r *run) pull(s *stream) {
	c := r.anyConsumer(s)
	if c == nil {
		r.ask(api(object{"no_wait": true}, "CONSUMER.MSG.NEXT", s.name, "a"))
		return
	}
	maxBytes := 0
	if r.chance(50) && !avoidsMaxBytes(c) {
		maxBytes = oneOf(r, 40, 120, 250, 2000)
	}
	r.fetch(s, c, oneOf(r, 1, 1, 2, 3, 10), maxBytes)
}

// fetch makes a no_wait pull, and compares all that it brings.
func (r *run) fetch(s *stream, c *consumer, batch, maxBytes int) {
	q := api(object{"no_wait": true, "batch": batch, "max_bytes": maxBytes}, "CONSUMER.MSG.NEXT", s.name, c.Name)
	r.history = append(r.history, q.String())
	r.reference.send(q, pullInbox)
	r.candidate.send(q, pullInbox)

	before, noted := c.Delivered.Count, 0
	r.await(func() string {
		complaint := r.look(s)
		want, got := r.reference.pulled, r.candidate.pulled
		for ; noted < min(len(want), len(got)); noted++ {
			if r.note(want[noted]); !want[noted].isStatus() {
				c.received(want[noted], got[noted])
			}
		}
		// Even a no_wait pull waits for room under max_ack_pending.
		held := c.Waiting == 1 && c.full() && len(c.due) == 0 && c.Delivered.Count == before+len(want)
		switch {
		case held:
			return r.compare(q, slices.Concat(want, endOfHeldPull(c)), got)
		case !ended(want, batch, maxBytes):
			return fmt.Sprintf("nats-server's pull has not ended after %q\n%s", want, complaint)
		}
		return r.compare(q, want, got) + complaint
	})
	for _, p := range []*peer{r.reference, r.candidate} {
		p.pulled = nil
		if c.Waiting > 0 {
			p.unsubscribe(pullInbox)
		}
	}
	if c.Waiting > 0 {
		r.history = append(r.history, "the pull is abandoned")
		r.await(func() string {
			if complaint := r.look(s); c.Waiting == 0 {
				return complaint
			}
			return "the abandoned pull still waits"
		})
		r.reference.subscribe(pullInbox)
		r.candidate.subscribe(pullInbox)
	}
}

// ended reports whether a pull has had its status, or else all that it asked for.
func ended(received []message, batch, maxBytes int) bool {
	bytes := 0
	for _, m := range received {
		if bytes += m.bytes(); m.isStatus() {
			return true
		}
	}
	if maxBytes > 0 {
		return bytes == maxBytes
	}
	return len(received) == batch
}

// acknowledge answers a delivery, and now and then one that is settled already.
func (r *run) acknowledge(s *stream) {
	c := r.anyConsumer(s)
	if c == nil || len(c.open) == 0 && (len(c.latest) == 0 || r.chance(80)) {
		r.pull(s)
		return
	}
	from := c.open
	if len(from) == 0 || r.chance(5) {
		from = c.latest
	}
	d := from[oneOf(r, slices.Sorted(maps.Keys(from))...)]
	verdict := oneOf(r, "", "+ACK", "+ACK", "+ACK", "-NAK", "-NAK", "-NAK", "-NAK", "+TERM", "+TERM no use", "+WPI")
	if !avoidsVerdict(s, c, d, verdict) {
		r.answer(s, c, d, verdict)
	}
}

// answer sends a verdict and waits for its confirmation.
func (r *run) answer(s *stream, c *consumer, d delivery, verdict string) {
	r.askEach(request{subject: d.reference, body: verdict}, request{subject: d.candidate, body: verdict})

	_, open := c.open[d.seq]
	c.history[hinted] = c.history[hinted] || !open || verdict == "-NAK" || verdict == "+WPI"
	switch {
	case !open || verdict == "+WPI":
	case verdict == "-NAK" && c.isLastAttempt(d):
		c.close(d.seq)
		r.gaveUp(s, c)
	case verdict == "-NAK":
		c.due[d.seq] = true
	default:
		for seq := range c.open {
			if seq == d.seq || seq < d.seq && c.Config["ack_policy"] == "all" {
				c.close(seq)
			}
		}
	}
}
