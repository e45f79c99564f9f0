package nats

import (
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"syscall"
	"time"

	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/door/outbox"
	"example.com/tribus/internal/router"
)

// maxClosedConns is how many closed connections are remembered.
const maxClosedConns = 1000

// Identity is what a client says of itself in CONNECT.
type Identity struct{ Name, Lang, Version string }

// ConnStats describe a connection at one moment.
type ConnStats struct {
	Identity
	router.ClientStats
	ID           uint64
	IP           string
	Port         int
	WebSocket    bool
	Start        time.Time
	LastActivity time.Time // of a message either way, or a change of subscriptions
	RTT          time.Duration
	PendingBytes int
	Received     router.Traffic

	Stop   time.Time // zero while it is open
	Reason string    // why it closed, in nats-server's words

	client *router.Client // nil once closed
}

// ListSubscriptions returns the subscriptions that the connection has now.
func (c *ConnStats) ListSubscriptions() []router.Subscription {
	if c.client == nil {
		return nil
	}
	return c.client.Subscriptions()
}

func (c *conn) describe() ConnStats {
	stats := ConnStats{
		Identity: *c.identity.Load(), ClientStats: c.client.Stats(), ID: c.id, WebSocket: c.overWebSocket(),
		Start: c.started, RTT: time.Duration(c.keepalive.rtt.Load()), PendingBytes: c.PendingBytes(), client: c.client,
	}
	stats.IP, stats.Port = splitAddress(c.socket.RemoteAddr())
	stats.Received, stats.LastActivity = c.received.Read()
	stats.LastActivity = slices.MaxFunc([]time.Time{stats.Start, stats.LastActivity, stats.LastDelivery}, time.Time.Compare)
	return stats
}

// Totals are sums over connections.
type Totals struct {
	Received, Delivered router.Traffic
	Stalls              int64
	SlowConsumers       int64
	StaleConnections    int64
}

func (t *Totals) add(c *ConnStats) {
	t.Received.Add(c.Received)
	t.Delivered.Add(c.Delivered)
	t.Stalls += c.Stalls
}

// history is what is kept of connections that have gone. The server's totals
// are summed when asked for, so that connections share no counter.
type history struct {
	admitted uint64
	totals   Totals
	closed   []ConnStats // oldest first; never changed in place
}

func (h *history) add(c ConnStats, reason error) {
	h.totals.add(&c)
	if isSlowConsumer(reason) {
		h.totals.SlowConsumers++
	} else if errors.Is(reason, wire.ErrStaleConnection) {
		h.totals.StaleConnections++
	}
	h.closed = append(h.closed[max(0, len(h.closed)+1-maxClosedConns):], c)
}

// Stats describe a Server at one moment.
type Stats struct {
	Totals   // of every connection there has been
	Admitted uint64
	Open     []ConnStats // in no order
	Closed   []ConnStats // the latest; not to be changed
}

// Stats takes time in proportion to the open connections, and holds up none.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	stats := Stats{Totals: s.history.totals, Admitted: s.history.admitted, Closed: slices.Clip(s.history.closed)}
	open := slices.Collect(maps.Keys(s.conns))
	s.mu.Unlock()

	stats.Open = make([]ConnStats, len(open))
	for i, c := range open {
		stats.Open[i] = c.describe()
		stats.add(&stats.Open[i])
	}
	return stats
}

// ID returns the server's id, which is new at each start.
func (s *Server) ID() string { return s.options.ServerID }

// Started returns when the Server was made.
func (s *Server) Started() time.Time { return s.started }

// Options returns the options in force, with the defaults filled in.
func (s *Server) Options() Options {
	s.mu.Lock()
	defer s.mu.Unlock()
	options := s.options
	options.MaxConnections = s.maxConns
	return options
}

var closeReasons = []struct {
	err  error
	text string
}{
	{io.EOF, "Client Closed"},
	{syscall.ECONNRESET, "Client Closed"},
	{errShutdown, "Server Shutdown"},
	{errLameDuck, "Server Shutdown"},
	{outbox.ErrOverflow, "Slow Consumer (Pending Bytes)"},
	{outbox.ErrWriteDeadline, "Slow Consumer (Write Deadline)"},
	{wire.ErrStaleConnection, "Stale Connection"},
	{wire.ErrMaxConnections, "Maximum Connections Exceeded"},
	{wire.ErrMaxPayload, "Maximum Message Payload Exceeded"},
	{wire.ErrMaxControlLine, "Maximum Control Line Exceeded"},
	{wire.ErrClientProtocol, "Bad Client Protocol Version"},
	{wire.ErrNoRespondersHeaders, "No Responders Requires Headers"},
	{wire.ErrAuthorization, "Authentication Failure"},
}

func closeReason(reason error) string {
	for _, known := range closeReasons {
		if errors.Is(reason, known.err) {
			return known.text
		}
	}
	if _, ok := errors.AsType[*net.OpError](reason); ok {
		return "Read Error"
	}
	return "Protocol Violation"
}
