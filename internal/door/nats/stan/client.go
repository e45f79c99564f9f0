package stan

import (
	"bytes"
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan/codec"
)

const maxClients = 1 << 17

// client is a registration. It belongs to no NATS connection, and lasts until it is closed,
// replaced or silent for too long.
type client struct {
	clientRecord
	// stored is the record's place in the registry.
	stored broker.Seq

	gone             atomic.Bool
	missedHeartbeats atomic.Int32
	heartbeat        *time.Timer

	mu            sync.Mutex // lets one change to the client's subscriptions, or its end, happen at a time
	subscriptions []*subscription
}

// client returns the holder of an id, or nil.
func (s *Server) client(id string) *client {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.clients[id]
}

func (s *Server) serveConnect(r request) {
	var req codec.ConnectRequest
	var err error = errInvalidConnect
	if req.Decode(r.body) == nil && validSubject(req.HeartbeatInbox) && len(req.ConnID) <= maxNameBytes {
		err = s.connect(clientRecord{ID: req.ClientID, ConnID: bytes.Clone(req.ConnID), HeartbeatInbox: req.HeartbeatInbox})
	}
	response := s.subjects
	response.Protocol = codec.Protocol
	switch {
	case err != nil:
		response = codec.ConnectResponse{Error: wireText(err)}
	case req.Protocol >= codec.Protocol:
		response.PingInterval, response.PingMaxOut = req.PingInterval, req.PingMaxOut
	default:
		response.PingRequests = ""
	}
	r.answer(response.Append(nil))
}

func (s *Server) connect(rec clientRecord) error {
	if !validID(rec.ID) {
		return errInvalidClientID
	}
	old, err := s.claimID(rec.ID)
	if err != nil {
		return err
	}
	defer s.releaseID(rec.ID)
	if old != nil {
		if !s.silent(old, s.options.DuplicateTimeout) {
			return errDuplicateClient
		}
		s.options.Logger.Info("replacing a NATS Streaming client that does not answer", "client", rec.ID)
		if err := s.disconnect(old); err != nil {
			return err
		}
	}
	stored, err := s.registry.put(record{Client: &rec})
	if err == nil {
		s.addClient(rec, stored)
	}
	return err
}

// claimID keeps other connect requests away from an id, and returns its present holder, if any.
func (s *Server) claimID(id string) (*client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	holder := s.clients[id]
	switch {
	case s.connecting[id]:
		return nil, errDuplicateClient
	case holder == nil && len(s.clients) >= maxClients:
		return nil, errTooManyClients
	}
	s.connecting[id] = true
	return holder, nil
}

func (s *Server) releaseID(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connecting, id)
}

func (s *Server) addClient(rec clientRecord, stored broker.Seq) {
	c := &client{clientRecord: rec, stored: stored}
	s.mu.Lock()
	defer s.mu.Unlock()
	// runTask waits for s.mu, so the timer is in place before it is used.
	c.heartbeat = time.AfterFunc(s.options.HeartbeatInterval, func() { s.runTask(func() { s.checkHealth(c) }) })
	s.clients[c.ID] = c
	if len(c.ConnID) > 0 {
		s.byConnID[string(c.ConnID)] = c
	}
}

func (s *Server) serveClose(r request) {
	id, err := codec.DecodeCloseRequest(r.body)
	if err != nil {
		err = errInvalidClose
	} else if c := s.client(string(id)); c == nil {
		err = errUnknownClient
	} else {
		err = s.disconnect(c)
	}
	r.answer(codec.AppendStatus(nil, wireText(err)))
}

// disconnect ends a client, unless that has happened, and closes its subscriptions. Its id is free
// only afterwards, so that a successor finds its durables offline.
func (s *Server) disconnect(c *client) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gone.Swap(true) {
		return nil
	}
	c.heartbeat.Stop()
	stored := []broker.Seq{c.stored}
	for _, sub := range c.subscriptions {
		err = cmp.Or(err, s.leave(sub, keepDurable))
		stored = append(stored, sub.stored)
	}
	c.subscriptions = nil
	err = cmp.Or(err, s.registry.remove(stored...))

	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, c.ID)
	if s.byConnID[string(c.ConnID)] == c {
		delete(s.byConnID, string(c.ConnID))
	}
	return err
}
