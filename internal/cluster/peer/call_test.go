package peer

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func withPair(t *testing.T, test func(t *testing.T, w *wire, a, b *node)) {
	synctest.Test(t, func(t *testing.T) {
		w := newWire(t)
		test(t, w, w.start("a", Options{}), w.start("b", Options{}))
	})
}

func TestCallsShareAConnection(t *testing.T) {
	withPair(t, func(t *testing.T, w *wire, a, _ *node) {
		for _, size := range []int{0, 1, maxJoinedBytes, maxJoinedBytes + 1, 1 << 20} {
			expect(t, a.echo(t, "b", strings.Repeat("x", size)), "")
		}
		if got := strings.Count(w.traffic.String(), magic); got != 2 {
			t.Errorf("%d preambles crossed, want 2", got)
		}
	})
}

func TestHandlersErrorComesBack(t *testing.T) {
	withPair(t, func(t *testing.T, _ *wire, a, b *node) {
		b.HandleCalls("fail", func(context.Context, string, []byte) ([]byte, error) { return nil, errors.New("no") })
		_, err := a.Call(t.Context(), "b", "fail", nil)
		if remote, ok := errors.AsType[*RemoteError](err); !ok || remote.Text != "no" {
			t.Errorf("got %v", err)
		}
	})
}

func TestCallAfterARestartUsesANewConnection(t *testing.T) {
	withPair(t, func(t *testing.T, w *wire, a, b *node) {
		expect(t, a.echo(t, "b", "before"), "")
		b.Close()
		synctest.Wait()
		delete(w.listeners, "b.test:1")
		if err := a.echo(t, "b", "between"); !errors.Is(err, ErrNotSent) {
			t.Errorf("got %v", err)
		}
		w.start("b", Options{})
		expect(t, a.echo(t, "b", "after"), "")
	})
}

func TestInterruptedCallEndsItsHandlerAndIsNotResent(t *testing.T) {
	for name, interrupt := range map[string]func(a, b *node){
		"default deadline":   func(_, _ *node) { time.Sleep(defaultCallTimeout) },
		"caller disconnects": func(a, _ *node) { a.Disconnect("b") },
		"callee disconnects": func(_, b *node) { b.Disconnect("a") },
		"caller closes":      func(a, _ *node) { a.Close() },
		"callee closes":      func(_, b *node) { b.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			withPair(t, func(t *testing.T, _ *wire, a, b *node) {
				var began, ended atomic.Int32
				b.HandleCalls("wait", func(ctx context.Context, _ string, _ []byte) ([]byte, error) {
					began.Add(1)
					<-ctx.Done()
					ended.Add(1)
					return nil, ctx.Err()
				})
				result := make(chan error, 1)
				go func() {
					_, err := a.Call(t.Context(), "b", "wait", nil)
					result <- err
				}()
				synctest.Wait()
				interrupt(a, b)
				synctest.Wait()
				if len(result) != 1 || began.Load() != 1 || ended.Load() != 1 {
					t.Fatalf("%d results; %d handlers began, and %d ended", len(result), began.Load(), ended.Load())
				}
				if err := <-result; err == nil || errors.Is(err, ErrNotSent) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestCallsAndIdleConnectionsAreBounded(t *testing.T) {
	withPair(t, func(t *testing.T, _ *wire, a, b *node) {
		var began atomic.Int32
		release := make(chan struct{})
		b.HandleCalls("wait", func(context.Context, string, []byte) ([]byte, error) {
			began.Add(1)
			<-release
			return nil, nil
		})
		var calls sync.WaitGroup
		for range maxCalls + 10 {
			calls.Go(func() {
				if _, err := a.Call(t.Context(), "b", "wait", nil); err != nil {
					t.Error(err)
				}
			})
		}
		synctest.Wait()
		if began.Load() != maxCalls {
			t.Errorf("%d calls at once", began.Load())
		}
		close(release)
		calls.Wait()
		synctest.Wait()
		if len(b.conns) != maxIdleConns {
			t.Errorf("%d connections are left", len(b.conns))
		}
	})
}

func TestChangesOfNodesAreReported(t *testing.T) {
	n, changes := New(Options{Name: "a"}), 0
	defer n.Close()
	stop := n.OnNodesChanged(func() { changes++ })
	n.SetAddresses(map[string]string{"a": "x", "c": "z", "b": "y"})
	n.SetAddresses(map[string]string{"c": "z", "b": "y"})
	if !slices.Equal(n.Nodes(), []string{"b", "c"}) || changes != 1 {
		t.Errorf("nodes %q after %d changes", n.Nodes(), changes)
	}
	stop()
	if n.SetAddresses(nil); changes != 1 {
		t.Error("a change was reported after stop")
	}
}

func TestFrames(t *testing.T) {
	var frame bytes.Buffer
	expect(t, WriteFrame(&frame, []byte("abc")), "")
	if frame.String() != "\x03\x00\x00\x00abc" {
		t.Fatalf("wrote %q", &frame)
	}
	for cut := range frame.Len() {
		if _, err := ReadFrame(bytes.NewReader(frame.Bytes()[:cut]), 3); err == nil || errors.Is(err, io.EOF) != (cut == 0) {
			t.Errorf("cut at %d: %v", cut, err)
		}
	}
	_, err := ReadFrame(&frame, 2)
	expect(t, err, "over the limit of 2")
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"a.example": "a.example:6222", "a:1": "a:1", "::1": "[::1]:6222", "[::1]": "[::1]:6222", "[::1]:7": "[::1]:7",
		"": "", ":1": "", "a:": "", "a:0": "", "a:65536": "", "0.0.0.0:1": "", "nats://a:1": "", "a b:1": "",
	} {
		if got, err := ParseAddress(text); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q: got %v and %v, want %q", text, got, err, want)
		}
	}
}
