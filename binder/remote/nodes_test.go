package remote

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/binder"
)

// A member is a node that claims to be of a cluster, and that can be cut off.
type member struct {
	*node
	cluster         string
	others          []string
	unready, silent atomic.Bool
}

func (m *member) ID() string       { return m.cluster }
func (m *member) Others() []string { return m.others }
func (m *member) Ready() error {
	if m.unready.Load() {
		return errors.New("no majority")
	}
	return nil
}

type deafConn struct {
	net.Conn
	deaf *atomic.Bool
}

func (c deafConn) Read(p []byte) (int, error) {
	for {
		if n, err := c.Conn.Read(p); err != nil || !c.deaf.Load() {
			return n, err
		}
	}
}

func TestAClientMovesToANodeThatServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		members := map[string]*member{}
		for name, cluster := range map[string]string{"a": "ours", "b": "ours", "c": "ours", "stranger": "theirs"} {
			m := &member{node: newNode(t), cluster: cluster, others: []string{"stranger", "b", "c"}}
			m.server.Cluster, members[name] = m, m
		}
		b := newBinder(func(context.Context) (string, error) { return "a", nil }, func(ctx context.Context, _, address string) (net.Conn, error) {
			conn, err := members[address].listener.Load().DialContext(ctx)
			return deafConn{conn, &members[address].silent}, err
		}, nil)
		defer b.Close(t.Context())
		expectAt := func(want string, after time.Duration) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if s := b.state.Load(); !s.connected() || s.address != want {
				t.Fatalf("after %v: at %s, with %v; want %s", after, s.address, s.err, want)
			}
		}
		expectAt("a", time.Minute)
		members["a"].silent.Store(true)
		members["b"].silent.Store(true)
		expectAt("c", 2*time.Second)

		members["b"].silent.Store(false)
		members["c"].unready.Store(true)
		expectAt("b", time.Second)

		members["b"].unready.Store(true)
		time.Sleep(time.Second)
		_, err := b.BindProducer(t.Context(), binder.ProducerConfig{Destination: "orders"})
		if !errors.Is(err, ErrUnreachable) {
			t.Errorf("with no node ready: %v", err)
		}
		time.Sleep(2 * dialTimeout)
		if err := b.state.Load().err.Error(); !strings.Contains(err, "no majority") || !strings.Contains(err, "not a node of that cluster") {
			t.Errorf("the causes are %s", err)
		}
		members["c"].unready.Store(false)
		expectAt("c", 3*time.Second)
	})
}
