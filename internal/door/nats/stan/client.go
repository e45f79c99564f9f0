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
func (t *tenure) client(id string) *client {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.clients[id]
}

func (t *tenure) serveConnect(r request) error {
	var req codec.ConnectRequest
	if req.Decode(r.body) != nil || !validSubject(req.HeartbeatInbox) || len(req.ConnID) > maxNameBytes {
		return errInvalidConnect
	}
	if err := t.connect(clientRecord{ID: req.ClientID, ConnID: bytes.Clone(req.ConnID), HeartbeatInbox: req.HeartbeatInbox}); err != nil {
		return err
	}
	response := t.subjects
	response.Protocol = codec.Protocol
	if req.Protocol >= codec.Protocol {
		response.PingInterval, response.PingMaxOut = req.PingInterval, req.PingMaxOut
	} else {
		response.PingRequests = ""
	}
	r.answer(response.Append(nil))
	return nil
}

func (t *tenure) connect(rec clientRecord) error {
	if !validID(rec.ID) {
		return errInvalidClientID
	}
	old, err := t.claimID(rec.ID)
	if err != nil {
		return err
	}
	defer t.releaseID(rec.ID)
	if old != nil {
		if !t.silent(old, t.options.DuplicateTimeout) {
			return errDuplicateClient
		}
		if !t.confirm() {
			return errNoLeader
		}
		t.options.Logger.Info("replacing a NATS Streaming client that does not answer", "client", rec.ID)
		if err := t.disconnect(old); err != nil {
			return err
		}
	}
	stored, err := t.register(record{Client: &rec})
	if err == nil {
		t.addClient(rec, stored)
	}
	return err
}

// claimID keeps other connect requests away from an id, and returns its present holder, if any.
func (t *tenure) claimID(id string) (*client, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	holder := t.clients[id]
	switch {
	case t.connecting[id]:
		return nil, errDuplicateClient
	case holder == nil && len(t.clients) >= maxClients:
		return nil, errTooManyClients
	}
	t.connecting[id] = true
	return holder, nil
}

func (t *tenure) releaseID(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.connecting, id)
}

func (t *tenure) addClient(rec clientRecord, stored broker.Seq) {
	c := &client{clientRecord: rec, stored: stored}
	t.mu.Lock()
	defer t.mu.Unlock()
	// runTask waits for t.mu, so the timer is in place before it is used.
	c.heartbeat = time.AfterFunc(t.options.HeartbeatInterval, func() { t.runTask(func() { t.checkHealth(c) }) })
	t.clients[c.ID] = c
	if len(c.ConnID) > 0 {
		t.byConnID[string(c.ConnID)] = c
	}
}

func (t *tenure) serveClose(r request) error {
	id, err := codec.DecodeCloseRequest(r.body)
	if err != nil {
		err = errInvalidClose
	} else if c := t.client(string(id)); c == nil {
		err = errUnknownClient
	} else {
		err = t.disconnect(c)
	}
	return t.answerEnd(r, err, errUnknownClient, status(nil))
}

// disconnect ends a client, unless that has happened, and closes its subscriptions. Its id is free
// only afterwards, so that a successor finds its durables offline.
func (t *tenure) disconnect(c *client) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gone.Swap(true) {
		return nil
	}
	c.heartbeat.Stop()
	stored := []broker.Seq{c.stored}
	for _, sub := range c.subscriptions {
		err = cmp.Or(err, t.leave(sub, keepDurable))
		stored = append(stored, sub.stored)
	}
	c.subscriptions = nil
	err = cmp.Or(err, t.unregister(stored...))

	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.clients, c.ID)
	if t.byConnID[string(c.ConnID)] == c {
		delete(t.byConnID, string(c.ConnID))
	}
	return err
}
