package server

import (
	"cmp"
	"context"
	"net"
	"strconv"
)

const loopback = "127.0.0.1"

func address(port string) string { return net.JoinHostPort(loopback, port) }

// ports chooses different loopback ports that are unused until release.
type ports struct {
	held []net.Listener
	err  error
}

func (p *ports) hold(port int) (int, error) {
	listener, err := net.Listen("tcp", address(strconv.Itoa(port)))
	if err != nil {
		return 0, err
	}
	p.held = append(p.held, listener)
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func (p *ports) next() string {
	port, err := p.hold(0)
	p.err = cmp.Or(p.err, err)
	return strconv.Itoa(port)
}

// nextWithVIP returns a port for a RocketMQ broker, which also takes the one 2 below.
func (p *ports) nextWithVIP() string {
	for {
		port, err := p.hold(0)
		if p.err = cmp.Or(p.err, err); err != nil {
			return ""
		}
		if _, err := p.hold(port - 2); err == nil {
			return strconv.Itoa(port)
		}
	}
}

// release frees the ports for use, and reports whether all could be had.
func (p *ports) release() error {
	for _, listener := range p.held {
		_ = listener.Close()
	}
	return p.err
}

func listening(addr string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
