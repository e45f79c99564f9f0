package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
)

var (
	secret      = bytes.Repeat([]byte("s"), MinSecretBytes)
	otherSecret = bytes.Repeat([]byte("o"), MinSecretBytes)
)

// A wire joins nodes in memory, and records all that crosses it.
type wire struct {
	t         *testing.T
	listeners map[string]*listener // by address
	traffic   transcript
}

func newWire(t *testing.T) *wire { return &wire{t: t, listeners: map[string]*listener{}} }

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *transcript) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

type listener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}
func (l *listener) Close() error   { close(l.closed); return nil }
func (l *listener) Addr() net.Addr { return nil }

func (w *wire) listen(address string) *listener {
	w.listeners[address] = &listener{make(chan net.Conn, 1), make(chan struct{})}
	return w.listeners[address]
}

// A link is one end of a connection. Like TCP, it has some room for unread bytes.
type link struct {
	net.Conn
	remote net.Addr
}

func (l link) RemoteAddr() net.Addr { return l.remote }

func (w *wire) dial(_ context.Context, address string) (net.Conn, error) {
	l := w.listeners[address]
	if l == nil {
		return nil, errors.New("no such host")
	}
	near, nearRelay := net.Pipe()
	far, farRelay := net.Pipe()
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, io.TeeReader(from, &w.traffic))
		to.Close()
		_, _ = io.Copy(io.Discard, from) // What is on its way in the other direction still arrives.
	}
	go relay(nearRelay, farRelay)
	go relay(farRelay, nearRelay)
	l.conns <- far
	if remote, err := ParseAddress(address); err == nil {
		if ip, known := remote.IP(); known {
			return link{near, &net.TCPAddr{IP: ip.AsSlice()}}, nil
		}
	}
	return near, nil
}

// A gate shows its pass, and refuses the one named in refuse. Without a pass it is not ready.
type gate struct{ pass, refuse string }

func (g gate) Pass() []byte { return []byte(g.pass) }
func (g gate) Admit(node, service string, pass []byte) error {
	if g.pass == "" {
		return ErrNotReady
	}
	if g.refuse != "" && string(pass) == g.refuse {
		return errors.New(node + " may not use " + service)
	}
	return nil
}

type node struct {
	*Network
	log transcript
}

// start runs a node at NAME.test:1 that echoes streams and calls.
func (w *wire) start(name string, options Options) *node {
	n := new(node)
	options.Name, options.Dial, options.Logger = name, w.dial, slog.New(slog.NewTextHandler(&n.log, nil))
	n.Network = New(options)
	n.SetGate(gate{pass: name})
	n.SetAddresses(map[string]string{"a": "a.test:1", "b": "b.test:1"})
	n.Handle("stream", func(_ string, c net.Conn) { _, _ = io.Copy(c, c) })
	n.HandleCalls("echo", func(_ context.Context, from string, request []byte) ([]byte, error) {
		return append([]byte(from+":"), request...), nil
	})
	l := w.listen(name + ".test:1")
	go func() {
		if err := n.Serve(l); err != nil {
			w.t.Error(err)
		}
	}()
	w.t.Cleanup(n.Close)
	return n
}

func (n *node) echo(t *testing.T, to, text string) error {
	t.Helper()
	response, err := n.Call(t.Context(), to, "echo", []byte(text))
	if err == nil && string(response) != n.Name()+":"+text {
		t.Errorf("the echo of %.20q is %.20q", text, response)
	}
	return err
}

// expect requires an error that contains want, or none if want is empty.
func expect(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want %q", err, want)
	}
}
