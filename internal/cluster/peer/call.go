package peer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

const (
	// MaxCallBytes bounds a request, and a response.
	MaxCallBytes = 128 << 20

	// For each node and service: further calls wait for their turn, and
	// further idle connections are closed.
	maxCalls     = 256
	maxIdleConns = 32

	defaultCallTimeout = 30 * time.Second

	// A response starts with one of these.
	statusOK    = 0
	statusError = 1
)

// ErrNotSent is wrapped in the error of a Call that the other node cannot have seen.
var ErrNotSent = errors.New("not sent")

// RemoteError is the error that another node's handler returned.
type RemoteError struct{ Text string }

func (e *RemoteError) Error() string { return e.Text }

type poolKey struct{ node, service string }

// pool holds the connections for calls to one service on one node.
type pool struct {
	turns chan struct{}
	idle  []*line // guarded by Network.mu
}

// line carries one call at a time. It is read even while idle, so that it
// closes when the other node goes, rather than failing the next call.
type line struct {
	conn      net.Conn
	responses chan []byte // closed, after err is set, when the connection ends
	err       error
}

// Call sends request to a service on another node and returns the response.
// It never sends a request twice. If ctx has no deadline, it is 30 seconds.
func (n *Network) Call(ctx context.Context, node, service string, request []byte) ([]byte, error) {
	if len(request) > MaxCallBytes {
		return nil, fmt.Errorf("%w: a request of %d bytes is over the limit of %d", ErrNotSent, len(request), MaxCallBytes)
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultCallTimeout)
		defer cancel()
	}
	key := poolKey{node, service}
	p := n.pool(key)
	select {
	case p.turns <- struct{}{}:
		defer func() { <-p.turns }()
	case <-ctx.Done():
	}
	l, err := n.takeLine(ctx, key, p)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	keep := context.AfterFunc(ctx, func() { _ = l.conn.Close() })
	response, err := l.exchange(request)
	if !keep() && err != nil {
		err = ctx.Err()
	}
	if err != nil || ctx.Err() != nil || !n.returnLine(p, l) {
		_ = l.conn.Close()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("call %s on node %s: %w", service, node, err)
	case response[0] != statusOK:
		return nil, &RemoteError{Text: string(response[1:])}
	}
	return response[1:], nil
}

func (l *line) exchange(request []byte) ([]byte, error) {
	if err := WriteFrame(l.conn, request); err != nil {
		return nil, err
	}
	if response, ok := <-l.responses; ok {
		return response, nil
	}
	return nil, l.err
}

func (n *Network) pool(key poolKey) *pool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.pools[key] == nil {
		n.pools[key] = &pool{turns: make(chan struct{}, maxCalls)}
	}
	return n.pools[key]
}

func (n *Network) takeLine(ctx context.Context, key poolKey, p *pool) (*line, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if l := n.idleLine(p); l != nil {
		return l, nil
	}
	c, err := n.Dial(ctx, key.node, key.service)
	if err != nil {
		return nil, err
	}
	l := &line{conn: c, responses: make(chan []byte, 1)}
	if !n.spawn(l.readResponses) {
		return nil, ErrClosed
	}
	return l, nil
}

func (n *Network) idleLine(p *pool) *line {
	n.mu.Lock()
	defer n.mu.Unlock()
	for len(p.idle) > 0 {
		l := p.idle[len(p.idle)-1]
		p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))
		if _, open := n.conns[l.conn.(*conn)]; open {
			return l
		}
	}
	return nil
}

func (n *Network) returnLine(p *pool, l *line) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(p.idle) == maxIdleConns {
		return false
	}
	p.idle = append(p.idle, l)
	return true
}

func (l *line) readResponses() {
	defer close(l.responses)
	defer func() { _ = l.conn.Close() }()
	reader := bufio.NewReader(l.conn)
	for {
		response, err := ReadFrame(reader, 1+MaxCallBytes)
		if err == nil && (len(response) == 0 || len(l.responses) > 0) {
			err = errors.New("malformed response")
		}
		if err != nil {
			l.err = err
			return
		}
		l.responses <- response
	}
}

// HandleCalls serves a service of calls. handle owns request, and its context
// ends when the caller gives up or the network closes.
func (n *Network) HandleCalls(service string, handle func(ctx context.Context, from string, request []byte) ([]byte, error)) {
	n.Handle(service, func(from string, c net.Conn) {
		ctx, cancel := context.WithCancel(n.ctx)
		defer cancel()
		requests := make(chan []byte)
		n.running.Go(func() {
			defer cancel()
			readRequests(ctx, c, requests)
		})
		for request := range requests {
			response, err := handle(ctx, from, request)
			if respond(c, response, err) != nil {
				return
			}
		}
	})
}

// readRequests keeps reading while a call is handled, to see the caller hang up.
func readRequests(ctx context.Context, c net.Conn, requests chan<- []byte) {
	defer close(requests)
	reader := bufio.NewReader(c)
	for {
		request, err := ReadFrame(reader, MaxCallBytes)
		if err != nil {
			return
		}
		select {
		case requests <- request:
		case <-ctx.Done():
			return
		}
	}
}

func respond(c net.Conn, response []byte, err error) error {
	if err == nil && len(response) > MaxCallBytes {
		err = fmt.Errorf("a response of %d bytes is over the limit of %d", len(response), MaxCallBytes)
	}
	if err != nil {
		return writeFrame(c, []byte{statusError}, []byte(err.Error()))
	}
	return writeFrame(c, []byte{statusOK}, response)
}
