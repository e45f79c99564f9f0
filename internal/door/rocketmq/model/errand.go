package model

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	errandService = "rocketmq-errand"
	// errandPatience outlasts any client's wait for an answer that another client gives.
	errandPatience = 15 * time.Second
	// maxRemoteChecks leaves further transactions to be asked about a little later.
	maxRemoteChecks = 64
)

// An errand is something to put to a client that is connected to another node: a request, or a question
// about a half message.
type errand struct {
	To      memberKey
	Request remoting.Packet
	OneWay  bool
	Half    broker.Handle
	Asks    int
}

// remoteClient is the Peer of a member of another node.
type remoteClient struct {
	model    *Model
	node     string
	key      memberKey
	remoting bool
}

// GroupChanged does nothing, since each node tells its own clients.
func (remoteClient) GroupChanged(string) {}

// CheckTransaction sends only the handle, since the other node has the message too.
func (c remoteClient) CheckTransaction(half Half) bool {
	if !c.remoting && !half.IsFromGRPC() {
		return false
	}
	m := c.model
	select {
	case m.nodes.checks <- struct{}{}:
	default:
		return false
	}
	e := errand{To: c.key, Half: half.Handle, Asks: half.asks}
	return m.spawn(func(ctx context.Context) {
		defer func() { <-m.nodes.checks }()
		ctx, cancel := context.WithTimeout(ctx, maxSilence)
		defer cancel()
		// A question that is lost here is like one that is lost on the client's own connection.
		_, _ = call[remoting.Packet](ctx, m, c.node, errandService, e)
	})
}

// remoteCaller is a remoteClient that speaks the remoting protocol.
type remoteCaller struct{ remoteClient }

func (c remoteCaller) Call(ctx context.Context, request remoting.Packet) (remoting.Packet, error) {
	return call[remoting.Packet](ctx, c.model, c.node, errandService, errand{To: c.key, Request: request})
}

func (c remoteCaller) Tell(request remoting.Packet) {
	ctx, cancel := context.WithTimeout(c.model.running, maxSilence)
	defer cancel()
	_, _ = call[remoting.Packet](ctx, c.model, c.node, errandService, errand{To: c.key, Request: request, OneWay: true})
}

func (ns *nodes) runErrand(ctx context.Context, e errand) (answer remoting.Packet, err error) {
	m := ns.model
	member := m.membersOf(e.To).local(e.To)
	if member == nil {
		return answer, fmt.Errorf("the client %s has disconnected", e.To.ClientID)
	}
	switch client, isCaller := member.Peer.(remoting.Caller); {
	case e.Half != 0:
		return answer, m.ViewHeld(e.Half, func(t *broker.Topic, h *broker.Held) { member.Peer.CheckTransaction(halfOf(t, h, e.Asks)) })
	case !isCaller:
		return answer, fmt.Errorf("the client %s uses gRPC", e.To.ClientID)
	case e.OneWay:
		client.Tell(e.Request)
		return answer, nil
	default:
		ctx, cancel := context.WithTimeout(ctx, errandPatience)
		defer cancel()
		return client.Call(ctx, e.Request)
	}
}

// call asks what another node has passed to handleCalls.
func call[Answer any](ctx context.Context, m *Model, node, service string, request any) (answer Answer, err error) {
	text, err := encodeGob(request)
	if err == nil {
		text, err = m.nodes.network.Call(ctx, node, service, text)
	}
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(text)).Decode(&answer)
	}
	return answer, err
}

func handleCalls[Request, Answer any](m *Model, service string, serve func(context.Context, Request) (Answer, error)) {
	m.nodes.network.HandleCalls(service, func(ctx context.Context, _ string, text []byte) ([]byte, error) {
		var request Request
		if err := gob.NewDecoder(bytes.NewReader(text)).Decode(&request); err != nil {
			return nil, err
		}
		answer, err := serve(ctx, request)
		if err != nil {
			return nil, err
		}
		return encodeGob(answer)
	})
}

func encodeGob(value any) ([]byte, error) {
	var text bytes.Buffer
	err := gob.NewEncoder(&text).Encode(value)
	return text.Bytes(), err
}
