package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

const (
	capabilities = binder.Order | binder.Delay | binder.Transactions | binder.TTL | binder.Bulk | binder.Headers
	// awayLimit is how long a call waits for a broker that is away.
	awayLimit = 3 * time.Second
)

var retryBackoff = binder.Backoff{Initial: 20 * time.Millisecond, Max: 500 * time.Millisecond}

// ErrUnreachable is wrapped by the error of a call that was never sent, since
// there was no connection to the broker.
var ErrUnreachable = errors.New("cannot reach the Tribus broker")

var errLongName = fmt.Errorf("a destination or group is longer than %d bytes", maxNameBytes)

// A Binder implements [binder.Binder]. It connects, and reconnects, by itself.
// While the broker is away a call waits three seconds for it, and consumers wait
// for as long as it takes.
type Binder struct {
	locate    func(context.Context) (string, error)
	dial      dialer
	logger    *slog.Logger
	consumers running.Consumers
	state     atomic.Pointer[state]
	learned   nodes // stayConnected owns it

	open       context.Context
	shut       context.CancelFunc
	connecting sync.WaitGroup
}

// A state is the outcome of the latest attempt to connect.
type state struct {
	address  string   // empty if the broker was not located
	session  *session // nil if there is none
	err      error    // why not
	outdated chan struct{}
}

// New returns a binder for the broker whose admin port is at address, a host and
// port. For a cluster it may be several, with commas between them. The binder uses
// the first node that is ready, and learns of the others from it. The logger may be nil.
func New(address string, logger *slog.Logger) *Binder {
	return NewLocating(func(context.Context) (string, error) { return address, nil }, logger)
}

// NewLocating is [New] for a broker that may move. It calls locate before each
// attempt to connect, with a context that ends when the binder is closed.
func NewLocating(locate func(context.Context) (address string, err error), logger *slog.Logger) *Binder {
	return newBinder(locate, new(net.Dialer).DialContext, logger)
}

func newBinder(locate func(context.Context) (string, error), dial dialer, logger *slog.Logger) *Binder {
	b := &Binder{locate: locate, dial: dial, logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
	b.open, b.shut = context.WithCancel(context.Background())
	b.state.Store(&state{err: errors.New("it has not answered yet"), outdated: make(chan struct{})})
	b.connecting.Go(b.stayConnected)
	return b
}

func (b *Binder) stayConnected() {
	var lost candidate
	for failures := 1; b.open.Err() == nil; failures++ {
		var s *session
		var to candidate
		address, err := b.locate(b.open)
		if err == nil {
			s, to, err = connectAny(b.open, b.dial, b.candidates(address, lost))
		}
		if err == nil {
			if address = to.address; lost.address != "" {
				b.logger.Info("connected to the broker again", "broker", address)
			}
			b.setState(address, s, nil)
			if err = s.serve(b.open, b.learn); b.open.Err() == nil {
				b.logger.Warn("lost the broker; connecting again", "broker", address, "error", err)
			}
			failures, lost = 1, to
		}
		b.setState(address, nil, err)
		running.Sleep(b.open, retryBackoff.Delay(failures))
	}
}

func (b *Binder) setState(address string, s *session, err error) {
	close(b.state.Swap(&state{address, s, err, make(chan struct{})}).outdated)
}

func (s *state) connected() bool { return s.session != nil && s.session.link.alive.Err() == nil }

func (s *state) unreachable() error {
	if s.address == "" {
		return fmt.Errorf("%w: %w", ErrUnreachable, s.err)
	}
	return fmt.Errorf("%w at %s: %w", ErrUnreachable, s.address, cmp.Or(s.err, errLost))
}

// Ping returns nil if the broker is connected, or if the next attempt connects.
func (b *Binder) Ping(ctx context.Context) error {
	s := b.state.Load()
	if s.connected() {
		return nil
	}
	select {
	case <-s.outdated:
	case <-ctx.Done():
	case <-b.open.Done():
		return binder.ErrClosed
	}
	if s = b.state.Load(); !s.connected() {
		return s.unreachable()
	}
	return nil
}

// session waits briefly for a connection.
func (b *Binder) session(ctx context.Context) (*session, error) {
	if err := b.consumers.Usable(ctx); err != nil {
		return nil, err
	}
	if s := b.state.Load(); s.connected() {
		return s.session, nil
	}
	waiting, cancel := context.WithTimeout(ctx, awayLimit)
	defer cancel()
	for {
		err := b.Ping(waiting)
		if s := b.state.Load(); s.connected() {
			return s.session, nil
		}
		if err != nil && (waiting.Err() != nil || b.open.Err() != nil) {
			return nil, err
		}
	}
}

// Capabilities implements [binder.Binder]. They are those of a Tribus broker.
func (b *Binder) Capabilities() binder.Capabilities { return capabilities }

// BindProducer implements [binder.Binder].
func (b *Binder) BindProducer(ctx context.Context, config binder.ProducerConfig) (binder.Producer, error) {
	if err := cmp.Or(config.Check(capabilities), checkNames(config.Destination)); err != nil {
		return nil, err
	}
	p := &producer{binder: b, config: config}
	refusals, err := p.request(ctx, nil)
	if err = cmp.Or(err, refusals.First()); err != nil {
		return nil, err
	}
	return p, nil
}

// BindConsumer implements [binder.Binder]. If the connection is lost, the context
// of the running handlers is cancelled, and their messages are delivered again.
func (b *Binder) BindConsumer(ctx context.Context, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	return b.bind(ctx, kindSubscribe, config, handler)
}

// bind starts a consumer of messages, or of questions about transactions.
func (b *Binder) bind(ctx context.Context, request kind, config binder.ConsumerConfig, handler binder.Handler) (binder.Consumer, error) {
	if err := cmp.Or(config.Check(capabilities), checkNames(config.Destination, config.Group)); err != nil {
		return nil, err
	}
	c := &consumer{binder: b, request: request, config: config, handler: handler}
	bound := make(chan error, 1)
	started, err := b.consumers.Start(func(taking, handling context.Context) {
		c.taking, c.handling = taking, handling
		first, err := c.subscribe(ctx)
		if bound <- err; err == nil {
			c.run(first)
		}
	})
	if err == nil {
		err = <-bound
	}
	if err != nil {
		return nil, err
	}
	return started, nil
}

func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > maxNameBytes {
			return errLongName
		}
	}
	return nil
}

// Close implements [binder.Binder].
func (b *Binder) Close(ctx context.Context) error {
	err := b.consumers.Close(ctx)
	b.shut()
	b.connecting.Wait()
	return err
}
