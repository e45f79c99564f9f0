package mesh

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"
)

// The pause between attempts to connect doubles between these. The longest is
// about how long a node that has just started is cut off.
const (
	minRedialPause = 10 * time.Millisecond
	maxRedialPause = 250 * time.Millisecond
)

// neighbour is another node, across the links that there are with it over time.
type neighbour struct {
	mesh *Mesh
	name string
	// stopDialing is nil unless it is being dialed. Mesh.mu guards it, and latest.
	stopDialing context.CancelFunc
	latest      net.Conn

	turn  sync.Mutex // is held for the life of a link, and guards the rest
	lanes map[uint32]*lane
	busy  map[*lane]struct{} // those that have been fed since a barrier found them idle
}

// dial keeps a link with the node until ctx ends. The network logs why a
// handshake fails, and the cluster that a node is away.
func (n *neighbour) dial(ctx context.Context) {
	for pause := minRedialPause; ctx.Err() == nil; pause = min(2*pause, maxRedialPause) {
		if conn, err := n.mesh.options.Network.Dial(ctx, n.name, service); err == nil {
			began := time.Now()
			if n.serve(ctx, conn); time.Since(began) > maxRedialPause {
				pause = minRedialPause
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// serve runs a link over conn. That replaces any earlier one: the other node may
// have restarted, with nothing to tell the old connection so.
func (n *neighbour) serve(ctx context.Context, conn net.Conn) {
	n.mesh.mu.Lock()
	earlier := n.latest
	n.latest = conn
	n.mesh.mu.Unlock()
	if earlier != nil {
		_ = earlier.Close()
	}

	n.turn.Lock()
	defer n.turn.Unlock()
	l := &link{neighbour: n, conn: conn, carrier: newCarrier(conn), started: time.Now()}
	err := l.serve(ctx)
	if ctx.Err() != nil {
		return
	}
	level := slog.LevelWarn
	if errors.Is(err, errGoodbye) {
		level = slog.LevelInfo
	}
	n.mesh.options.Logger.Log(ctx, level, "NATS messages no longer flow to and from another node", "node", n.name, "reason", err)
}
