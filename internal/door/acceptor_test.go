package door

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// pipeListener is an in-memory listener whose Accept can be made to fail.
type pipeListener struct {
	conns  chan net.Conn
	errs   chan error
	closed chan struct{}
	once   sync.Once
}

// servePipes starts a on a new listener, and returns where Serve's result goes.
func servePipes(a *Acceptor) (*pipeListener, <-chan error) {
	ln := &pipeListener{conns: make(chan net.Conn), errs: make(chan error), closed: make(chan struct{})}
	served := make(chan error, 1)
	go func() { served <- a.Serve(ln) }()
	return ln, served
}

func (l *pipeListener) dial() net.Conn {
	client, server := net.Pipe()
	l.conns <- server
	synctest.Wait()
	return client
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case err := <-l.errs:
		return nil, err
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.TCPAddr{} }

// newFarewellAcceptor serves connections that say "bye" once reading fails.
func newFarewellAcceptor() *Acceptor {
	return NewAcceptor(slog.New(slog.DiscardHandler), func(conn net.Conn) {
		_, _ = io.Copy(io.Discard, conn)
		_, _ = io.WriteString(conn, "bye")
	})
}

func TestHandlersFinishAfterReadsAreInterrupted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newFarewellAcceptor()
		first, firstServed := servePipes(a)
		second, secondServed := servePipes(a)
		clients := []net.Conn{first.dial(), second.dial()}

		a.StopAccepting()
		if err := errors.Join(<-firstServed, <-secondServed); err != nil {
			t.Errorf("Serve: %v", err)
		}
		a.InterruptReads()
		for _, client := range clients {
			if got, err := io.ReadAll(client); string(got) != "bye" || err != nil {
				t.Errorf("client read %q, %v; want the farewell and a clean close", got, err)
			}
		}
		if err := a.Wait(t.Context()); err != nil {
			t.Errorf("Wait: %v", err)
		}
	})
}

func TestWaitClosesConnectionsWhenItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newFarewellAcceptor()
		ln, _ := servePipes(a)
		client := ln.dial()

		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if err := a.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Wait = %v, want the context's error", err)
		}
		if got, _ := io.ReadAll(client); len(got) != 0 {
			t.Errorf("client read %q from a closed connection", got)
		}
	})
}

func TestServeOutlastsOnlyTemporaryErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ln, served := servePipes(newFarewellAcceptor())
		start := time.Now()
		for _, errno := range []syscall.Errno{syscall.EMFILE, syscall.ENOBUFS, syscall.EMFILE} {
			ln.errs <- &net.OpError{Op: "accept", Err: os.NewSyscallError("accept", errno)}
		}
		_ = ln.dial().Close()
		if waited, want := time.Since(start), (1+2+4)*minAcceptBackoff; waited != want {
			t.Errorf("backed off for %v, want %v", waited, want)
		}

		broken := errors.New("broken")
		ln.errs <- broken
		if err := <-served; !errors.Is(err, broken) {
			t.Errorf("Serve = %v, want %v", err, broken)
		}
	})
}

func TestServeAfterStopClosesTheListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newFarewellAcceptor()
		a.StopAccepting()
		ln, served := servePipes(a)
		if err := <-served; err != nil {
			t.Errorf("Serve: %v", err)
		}
		<-ln.closed
	})
}
