package remoting

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"time"
)

// IdleTimeout is how long a server keeps a silent connection. Clients send
// something every 30 seconds.
const IdleTimeout = 120 * time.Second

// ReadRequests calls handle for each request on conn, and flush after those of
// each read. Requests that precede a malformed frame or the end of the stream
// are handled and flushed like any others.
//
// It returns the reason for which it stopped: an error of either function, a
// malformed frame, a failed read, silence for idleTimeout, or the end of ctx.
// Whoever ends ctx must then interrupt the read in progress.
func ReadRequests(ctx context.Context, conn net.Conn, idleTimeout time.Duration, handle func(*Command) error, flush func() error) error {
	return ReadFrames(ctx, conn, idleTimeout, func(cmd *Command) error {
		if cmd.IsResponse() {
			return nil
		}
		return handle(cmd)
	}, flush)
}

// ReadFrames is ReadRequests for a server that asks questions too: handle also gets the responses.
func ReadFrames(ctx context.Context, conn net.Conn, idleTimeout time.Duration, handle func(*Command) error, flush func() error) error {
	r := NewReader(conn)
	for {
		// In this order, a new deadline cannot hide an interruption.
		_ = conn.SetReadDeadline(time.Now().Add(idleTimeout))
		if err := ctx.Err(); err != nil {
			return err
		}
		readErr := r.Fill()
		if err := cmp.Or(handleFrames(r, handle), flush(), readErr); err != nil {
			return err
		}
	}
}

func handleFrames(r *Reader, handle func(*Command) error) error {
	for {
		cmd, err := r.Next()
		if cmd == nil {
			return err
		}
		if err := handle(cmd); err != nil {
			return err
		}
	}
}

// AddrPort returns one end of a connection in the form that routes and message
// ids carry. A connection that is not TCP counts as loopback.
func AddrPort(addr net.Addr) netip.AddrPort {
	tcp, ok := addr.(*net.TCPAddr)
	if !ok {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0)
	}
	end := tcp.AddrPort()
	return netip.AddrPortFrom(end.Addr().Unmap().WithZone(""), end.Port())
}
