package stan

import (
	"crypto/rand"
	"time"

	"example.com/tribus/internal/door/nats/stan/codec"
	"example.com/tribus/internal/router"
)

// silent sends a client a heartbeat, and reports whether it failed to answer in time.
func (s *Server) silent(c *client, timeout time.Duration) bool {
	reply, answered := s.heartbeatPrefix+rand.Text(), make(chan struct{}, 1)
	s.mu.Lock()
	s.probes[reply] = answered
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.probes, reply)
	}()

	out := s.options.Router.NewPublisher()
	sent := out.Send(&router.Message{Subject: []byte(c.HeartbeatInbox), Reply: []byte(reply)})
	out.Flush()
	if !sent {
		return true
	}
	select {
	case <-time.After(timeout):
		return true
	case <-answered:
	case <-s.closed:
	}
	return false
}

func (s *Server) heartbeatAnswered(_ *router.Publisher, m *router.Message) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	select {
	case s.probes[string(m.Subject)] <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s *Server) checkHealth(c *client) {
	var changed bool
	if !s.silent(c, s.options.HeartbeatTimeout) {
		changed = c.missedHeartbeats.Swap(0) > 0
	} else if missed := int(c.missedHeartbeats.Add(1)); missed <= s.options.MaxMissedHeartbeats {
		changed = missed == 1
	} else {
		s.options.Logger.Info("dropping a NATS Streaming client that answers no heartbeats", "client", c.ID)
		if err := s.disconnect(c); err != nil {
			s.options.Logger.Error("cannot drop a NATS Streaming client", "client", c.ID, "error", err)
		}
		return
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.gone.Load() {
		c.heartbeat.Reset(s.options.HeartbeatInterval)
	}
	if changed {
		for _, sub := range c.subscriptions {
			sub.feed.poke()
		}
	}
}

// ping tells a client whether it is still registered.
func (s *Server) ping(p *router.Publisher, m *router.Message) bool {
	connID, err := codec.DecodePing(m.Body)
	if err != nil || len(connID) == 0 || len(m.Reply) == 0 {
		return true
	}
	s.mu.RLock()
	c := s.byConnID[string(connID)]
	s.mu.RUnlock()
	if c == nil {
		err = errClientGone
	} else if c.missedHeartbeats.Load() > 0 && c.heartbeat.Stop() {
		// It is back, and need not wait a whole interval to show it. If Stop fails, it is being asked.
		c.heartbeat.Reset(0)
	}
	p.Send(&router.Message{Subject: m.Reply, Body: codec.AppendStatus(nil, wireText(err))})
	return true
}
