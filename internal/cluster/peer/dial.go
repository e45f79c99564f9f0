package peer

import (
	"context"
	"fmt"
	"net"
)

// Dial opens a connection to a service on another node. ctx bounds only the
// opening, which in any case takes at most five seconds.
func (n *Network) Dial(ctx context.Context, node, service string) (net.Conn, error) {
	n.mu.Lock()
	address, gate, closed := n.addresses[node], n.gate, n.closed
	n.mu.Unlock()
	switch {
	case closed:
		return nil, ErrClosed
	case address == "":
		return nil, fmt.Errorf("no address is known for node %s", node)
	case gate == nil:
		return nil, ErrNotReady
	}
	c, err := n.connect(ctx, gate, node, address, service)
	if err != nil {
		return nil, fmt.Errorf("node %s at %s: %w", node, address, err)
	}
	return c, nil
}

func (n *Network) connect(ctx context.Context, gate Gate, node, address, service string) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(n.ctx, cancel)()
	raw, err := n.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	c, err := n.adopt(raw, node)
	if err != nil {
		return nil, err
	}
	keep := context.AfterFunc(ctx, func() { _ = c.Close() })
	err = n.security.explain(n.greet(c, gate, node, address, service))
	if !keep() {
		err = fmt.Errorf("no answer to the handshake: %w", ctx.Err())
	}
	if err != nil {
		_ = c.Close()
		n.complaints.log("cannot connect to a node", node, address, err)
		return nil, err
	}
	return c, nil
}
