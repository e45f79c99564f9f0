// Package peer makes authenticated connections between the nodes of a cluster.
//
// A connection is opened in three steps, all within handshakeTimeout:
//
//  1. Each end sends 8 bytes: "TRIBUS", a version, and the kind of security
//     it uses. They must be equal, so this negotiates nothing; it only lets a
//     mismatch be reported by name.
//  2. With a secret or certificates, a mutual TLS 1.3 handshake. Without,
//     both ends must be on loopback.
//  3. The dialer sends a greeting, the listener answers with its own, and the
//     dialer confirms. Each shows the other's pass to its Gate.
//
// After that the bytes belong to the service that was asked for.
//
// No lock is held across I/O, and nothing runs once Close has returned.
package peer

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"

	"example.com/tribus/internal/tlsfile"
)

// ErrClosed is returned once the Network has been closed.
var ErrClosed = errors.New("the network between nodes is closed")

// Options configures a Network. With neither Secret nor TLS, traffic is plain
// and confined to loopback.
type Options struct {
	// Name is this node's name.
	Name string
	// Secret is shared by all nodes. It must pass CheckSecret.
	Secret []byte
	// OtherSecrets are accepted from other nodes too, so that the secret can
	// be changed one node at a time.
	OtherSecrets [][]byte
	// TLS is used instead of a secret. A node's certificate must name the
	// node, or the host in its address.
	TLS *tlsfile.Files
	// Dial opens a connection. Nil means TCP, resolving the name each time.
	Dial func(ctx context.Context, address string) (net.Conn, error)
	// Logger hears why handshakes fail. Nil discards.
	Logger *slog.Logger
}

// Gate decides which authenticated nodes may talk to this one. Both ends of a
// connection consult theirs. Its methods are called concurrently.
type Gate interface {
	// Pass returns what to show the other end, at most MaxPassBytes.
	Pass() []byte
	// Admit judges the other end's pass. The error's text reaches that end.
	Admit(node, service string, pass []byte) error
}

// Network is one node's connections to the others.
type Network struct {
	name       string
	security   security
	dial       func(ctx context.Context, address string) (net.Conn, error)
	complaints complaints

	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex // guards all below
	closed    bool
	gate      Gate
	addresses map[string]string
	handlers  map[string]func(from string, conn net.Conn)
	watchers  []*func()
	conns     map[*conn]string // to the other end's name, "" until it is known
	strangers []*conn          // accepted and still shaking hands, oldest first
	pools     map[poolKey]*pool
}

// New returns a Network that knows no other node and admits none.
func New(options Options) *Network {
	n := &Network{
		name:       options.Name,
		security:   newSecurity(options),
		dial:       options.Dial,
		complaints: complaints{logger: options.Logger},
		handlers:   map[string]func(string, net.Conn){},
		conns:      map[*conn]string{},
		pools:      map[poolKey]*pool{},
	}
	if n.dial == nil {
		n.dial = dialTCP
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n
}

// Name returns this node's name.
func (n *Network) Name() string { return n.name }

// Close ends every listener and connection, and waits for the handlers.
func (n *Network) Close() {
	n.mu.Lock()
	n.closed = true
	n.mu.Unlock()
	n.cancel()
	n.closeConns(func(string) bool { return true })
	n.running.Wait()
}

// SetGate sets who decides on new connections. Until then all are turned away.
func (n *Network) SetGate(gate Gate) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.gate = gate
}

// SetAddresses replaces the table of other nodes. An entry for this node is
// ignored. Open connections stay: see Disconnect.
func (n *Network) SetAddresses(addresses map[string]string) {
	addresses = maps.Clone(addresses)
	delete(addresses, n.name)
	n.mu.Lock()
	changed := !maps.Equal(n.addresses, addresses)
	n.addresses = addresses
	watchers := slices.Clone(n.watchers)
	n.mu.Unlock()
	if changed {
		for _, watcher := range watchers {
			(*watcher)()
		}
	}
}

// Nodes returns the names of the other nodes, sorted.
func (n *Network) Nodes() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Sorted(maps.Keys(n.addresses))
}

// Address returns where node is dialed, or "" if it is unknown.
func (n *Network) Address(node string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.addresses[node]
}

// OnNodesChanged calls changed, which must not block, after each change of the
// nodes or their addresses. A call under way may outlast stop.
func (n *Network) OnNodesChanged(changed func()) (stop func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.watchers = append(n.watchers, &changed)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.watchers = slices.DeleteFunc(n.watchers, func(w *func()) bool { return w == &changed })
	}
}

// Disconnect closes every connection with node, in both directions.
func (n *Network) Disconnect(node string) {
	n.closeConns(func(name string) bool { return name == node })
}

// spawn runs work in a goroutine that Close waits for, unless it is too late.
func (n *Network) spawn(work func()) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !n.closed {
		n.running.Go(work)
	}
	return !n.closed
}
