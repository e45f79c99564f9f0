// Package backup sends a whole stream to a client, and makes one from what a client sends back.
package backup

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/router"
)

const (
	maxTransfers = 16
	// patience is how long a transfer waits for its client.
	patience = 5 * time.Second
)

var (
	errTooManyTransfers = errors.New("too many backups and restores are under way")
	errShuttingDown     = errors.New("the server is shutting down")
)

// Options configure a Service. All but Nodes are needed.
type Options struct {
	Broker    *broker.Broker
	Router    *router.Router
	Replies   *reply.Gatherer
	Mux       *api.Mux
	Logger    *slog.Logger
	Consumers Consumers
	Nodes     *nodes.Nodes
	// Complete checks the config of a stream that is to be restored, and fills in its defaults.
	Complete func(*api.StreamConfig) error
	// Restored is told of a stream once it is whole, and returns its info.
	Restored func(*broker.Topic) any
}

// Service runs each transfer on a goroutine of its own. Its methods are safe for concurrent use.
type Service struct {
	Options
	closing context.Context
	close   context.CancelFunc

	mu        sync.Mutex // guards count and restoring, and orders closing with additions to transfers
	count     int
	restoring []string
	transfers sync.WaitGroup
}

// New returns a Service, which must be closed.
func New(o Options) *Service {
	s := &Service{Options: o}
	s.closing, s.close = context.WithCancel(context.Background())
	if o.Nodes != nil {
		nodes.Answer(o.Nodes, restoringService, s.isRestoring)
	}
	return s
}

// Close cuts off the transfers that are under way. It may be called again.
func (s *Service) Close() {
	s.mu.Lock()
	s.close()
	s.mu.Unlock()
	s.transfers.Wait()
}

// admit counts a transfer, which must call end.
func (s *Service) admit() (end func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil {
		return nil, errShuttingDown
	}
	if s.count == maxTransfers {
		return nil, errTooManyTransfers
	}
	s.count++
	s.transfers.Add(1)
	return func() {
		s.mu.Lock()
		s.count--
		s.mu.Unlock()
		s.transfers.Done()
	}, nil
}

// privateSubject returns a subject for one transfer's messages to the server.
func privateSubject(purpose, stream string) string {
	return "$JS.SNAPSHOT." + purpose + "." + stream + "." + rand.Text()
}

type advisory struct {
	api.Event
	Stream string           `json:"stream"`
	State  *api.StreamState `json:"state,omitempty"`
	Start  time.Time        `json:"start,omitzero"`
	End    time.Time        `json:"end,omitzero"`
	Bytes  int              `json:"bytes,omitempty"`
	Error  string           `json:"error,omitempty"`
}

func (s *Service) advise(token, kind string, a advisory) {
	a.Event = api.NewEvent(kind)
	s.Mux.Advise(api.AdvisoryPrefix+"STREAM."+token+"."+a.Stream, a)
}
