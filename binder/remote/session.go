package remote

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const (
	dialTimeout       = 5 * time.Second
	maxHandshakeBytes = 16 << 10
)

var errLost = errors.New("the connection to the broker was lost")

// A session is the client's side of one connection.
type session struct {
	link    *link
	results replies[running.Outcomes]
	learn   func(nodes)

	mu            sync.Mutex
	subscriptions map[uint64]*subscription
}

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

func connect(ctx context.Context, dial dialer, to candidate) (*session, error) {
	conn, err := dial(ctx, "tcp", to.address)
	if err != nil {
		return nil, err
	}
	inTime := context.AfterFunc(ctx, func() { conn.Close() })
	in := bufio.NewReader(io.LimitReader(conn, maxHandshakeBytes))
	if err = upgrade(conn, in, to); !inTime() {
		err = fmt.Errorf("it does not answer: %w", ctx.Err())
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &session{link: newLink(conn, in), subscriptions: make(map[uint64]*subscription)}, nil
}

func upgrade(conn net.Conn, in *bufio.Reader, to candidate) error {
	request := &http.Request{
		Method: http.MethodGet, URL: &url.URL{Host: to.address, Path: Path},
		Header: http.Header{"Connection": {"Upgrade"}, "Upgrade": {protocol}},
	}
	if to.cluster != "" {
		request.Header.Set(clusterHeader, to.cluster)
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(in, request)
	if err != nil {
		return fmt.Errorf("that is not a broker's admin port: %.200q", err.Error())
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusSwitchingProtocols || response.Header.Get("Upgrade") != protocol {
		reason, _ := io.ReadAll(response.Body) // Whatever came is all there is to show.
		return fmt.Errorf("it refuses %s with status %d: %.200q", protocol, response.StatusCode, bytes.TrimSpace(reason))
	}
	return nil
}

// serve returns why the link ended. It ends it when open does.
func (s *session) serve(open context.Context, learn func(nodes)) error {
	s.learn = learn
	defer context.AfterFunc(open, func() { s.link.flushAndEnd(binder.ErrClosed) })()
	defer s.results.abandon()
	return s.link.serve(s.handle)
}

func (s *session) handle(f frame) error {
	switch f.kind {
	case kindResult:
		errs, err := f.result()
		if err == nil {
			s.results.answer(f.id, errs)
		}
		return err
	case kindDelivery:
		consumer, d, err := f.delivery()
		if err == nil && !s.dispatch(consumer, &job{f.id, d}) {
			s.link.send(kindVerdict, f.id, verdict{outcome: handedBack}.append)
		}
		return err
	case kindNodes:
		n, err := f.nodes()
		if err == nil {
			s.link.patience = nodeSilenceLimit
			s.learn(n)
		}
		return err
	case kindEnded:
		s.mu.Lock()
		defer s.mu.Unlock()
		if sub := s.subscriptions[f.id]; sub != nil {
			sub.end()
		}
		return f.end()
	default:
		return f.malformed()
	}
}

func (s *session) dispatch(consumer uint64, j *job) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub := s.subscriptions[consumer]
	return sub != nil && sub.handlers.Add(j)
}

// call sends a request under an id from results.expect, and returns its result.
func (s *session) call(ctx context.Context, k kind, id uint64, reply chan running.Outcomes, fields func([]byte) []byte) (running.Outcomes, error) {
	// A link that ends after this check abandons the reply.
	err := context.Cause(s.link.alive)
	if err == nil {
		err = s.link.sendMessages(ctx, k, id, fields)
	}
	if err != nil {
		s.results.forget(id)
	} else if errs, answered := s.results.await(ctx, id, reply); answered {
		return errs, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("%w before it answered: %w", errLost, context.Cause(s.link.alive))
}
