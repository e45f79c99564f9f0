package stan

import (
	"crypto/rand"
	"time"

	"example.com/tribus/internal/door/nats/stan/codec"
	"example.com/tribus/internal/router"
)

// silent sends a client a heartbeat, and reports whether it failed to answer in time.
func (t *tenure) silent(c *client, timeout time.Duration) bool {
	reply, answered := t.heartbeatPrefix+rand.Text(), make(chan struct{}, 1)
	t.mu.Lock()
	t.probes[reply] = answered
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.probes, reply)
	}()

	out := t.options.Router.NewPublisher()
	sent := out.Send(&router.Message{Subject: []byte(c.HeartbeatInbox), Reply: []byte(reply)})
	out.Flush()
	if !sent {
		return true
	}
	select {
	case <-time.After(timeout):
		return true
	case <-answered:
	case <-t.closed:
	}
	return false
}

func (s *Server) heartbeatAnswered(p *router.Publisher, m *router.Message) bool {
	t := s.serving()
	if t == nil {
		return s.forward(p, s.heartbeatPrefix, m)
	}
	t.mu.RLock()
	defer t.mu.RUnlock()
	select {
	case t.probes[string(m.Subject)] <- struct{}{}:
		return true
	default:
		return false
	}
}

func (t *tenure) checkHealth(c *client) {
	var changed bool
	if !t.silent(c, t.options.HeartbeatTimeout) {
		changed = c.missedHeartbeats.Swap(0) > 0
	} else if missed := int(c.missedHeartbeats.Add(1)); missed <= t.options.MaxMissedHeartbeats {
		changed = missed == 1
	} else if t.confirm() {
		t.options.Logger.Info("dropping a NATS Streaming client that answers no heartbeats", "client", c.ID)
		if err := t.disconnect(c); err != nil {
			t.options.Logger.Error("cannot drop a NATS Streaming client", "client", c.ID, "error", err)
		}
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.gone.Load() {
		c.heartbeat.Reset(t.options.HeartbeatInterval)
	}
	if changed {
		for _, sub := range c.subscriptions {
			sub.feed.poke()
		}
	}
}

// ping tells a client whether it is still registered. With no leader there is no answer, of which a
// client bears many in a row, whereas an error ends it.
func (s *Server) ping(p *router.Publisher, m *router.Message) bool {
	connID, err := codec.DecodePing(m.Body)
	if err != nil || len(connID) == 0 || len(m.Reply) == 0 {
		return true
	}
	t := s.serving()
	if t == nil {
		s.forward(p, s.subjects.PingRequests, m)
		return true
	}
	t.mu.RLock()
	c := t.byConnID[string(connID)]
	t.mu.RUnlock()
	if c == nil {
		r := newRequest(p, m)
		s.options.Gatherer.Of(p).Later(m.Weight(), func(out *router.Publisher) {
			if r.out = out; t.confirm() {
				r.answer(status(errClientGone))
			}
		})
		return true
	}
	if c.missedHeartbeats.Load() > 0 && c.heartbeat.Stop() {
		// It is back, and need not wait a whole interval to show it. If Stop fails, it is being asked.
		c.heartbeat.Reset(0)
	}
	p.Send(&router.Message{Subject: m.Reply, Body: status(nil)})
	return true
}
