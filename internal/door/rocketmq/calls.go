package rocketmq

import (
	"context"
	"fmt"
	"sync"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

var (
	_ model.Peer      = (*conn)(nil)
	_ remoting.Caller = (*conn)(nil)
)

// calls are the requests to one client that await its response. Each is some task's, which bounds them.
type calls struct {
	mu      sync.Mutex
	opaque  int32
	waiting map[int32]chan<- remoting.Packet
}

func (cs *calls) open(response chan<- remoting.Packet) (opaque int32) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.waiting == nil {
		cs.waiting = map[int32]chan<- remoting.Packet{}
	}
	// Zero is the opaque of one-way requests, which the Go client answers all the same.
	cs.opaque = max(cs.opaque+1, 1)
	cs.waiting[cs.opaque] = response
	return cs.opaque
}

func (cs *calls) take(opaque int32) chan<- remoting.Packet {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	response := cs.waiting[opaque]
	delete(cs.waiting, opaque)
	return response
}

func (cs *calls) deliver(cmd *remoting.Command) {
	if response := cs.take(cmd.Opaque); response != nil {
		response <- cmd.Packet()
	}
}

// Call implements remoting.Caller. Every client reads JSON headers.
func (c *conn) Call(ctx context.Context, request remoting.Packet) (remoting.Packet, error) {
	response := make(chan remoting.Packet, 1)
	opaque := c.calls.open(response)
	defer c.calls.take(opaque)
	// Other clients' requests must not be what overflows this one's outbox.
	if c.awaitRoom(ctx.Done()) {
		c.write(request.Append(nil, remoting.Header{Opaque: opaque}))
	}
	select {
	case p := <-response:
		return p, nil
	case <-ctx.Done():
		return remoting.Packet{}, fmt.Errorf("the client at %s did not answer: %w", c.bornHost, ctx.Err())
	case <-c.tasks.ctx.Done():
		return remoting.Packet{}, fmt.Errorf("the client at %s has disconnected", c.bornHost)
	}
}

// Tell implements remoting.Caller.
func (c *conn) Tell(request remoting.Packet) {
	c.write(request.Append(nil, remoting.OneWayRequest(request.Code, remoting.JSON)))
}
