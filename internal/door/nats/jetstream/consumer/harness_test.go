package consumer_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/nats/jetstream"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/router"
	"example.com/tribus/internal/store/disk/simdisk"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// node is JetStream on a simulated disk. Its router, and so its clients, outlast a restart.
type node struct {
	t      testing.TB
	router *router.Router
	disk   *simdisk.Disk
	broker *broker.Broker
	logger *slog.Logger
	stop   func()
}

func newNode(t testing.TB) *node {
	n := &node{t: t, router: router.New(), disk: simdisk.New(), logger: slog.New(slog.DiscardHandler)}
	n.open()
	return n
}

func (n *node) open() {
	b := brokertest.Open(n.t, n.disk)
	js := jetstream.New(jetstream.Options{Broker: b, Router: n.router, Replies: reply.New(b, n.router), Logger: n.logger})
	n.broker, n.stop = b, sync.OnceFunc(func() {
		js.Drain(context.Background())
		check(n.t, b.Close())
	})
	n.t.Cleanup(n.stop)
}

// restart keeps only what is synced: before the node stops if it crashes, and otherwise after.
func (n *node) restart(crash bool) {
	if !crash {
		n.stop()
	}
	n.disk = n.disk.PowerLoss(0)
	n.stop()
	n.open()
}

// routerLink is a link without a socket, for use in fake time. It is its own client's sink.
type routerLink struct {
	*node
	client *router.Client

	mu        sync.Mutex
	arrived   []received
	congested bool
	onRoom    []func()
}

func newRouterLink(t testing.TB) *routerLink {
	l := &routerLink{node: newNode(t)}
	l.client = l.router.NewClient(l, 0)
	return l
}

func (l *routerLink) publish(m received) {
	l.client.Publish(&router.Message{Subject: []byte(m.subject), Reply: []byte(m.reply), Header: []byte(m.header), Body: []byte(m.body)})
	l.client.Flush()
}

func (l *routerLink) subscribe(subject, queue string) {
	check(l.t, l.client.Subscribe([]byte(subject), []byte(queue), []byte(subject)))
	l.client.Flush()
}

func (l *routerLink) unsubscribe(subject string) {
	l.client.Unsubscribe([]byte(subject), 0)
	l.client.Flush()
}

func (l *routerLink) settle() []received {
	// Deliveries are recorded a moment late.
	time.Sleep(40 * time.Millisecond)
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	arrived := l.arrived
	l.arrived = nil
	return arrived
}

func (l *routerLink) control(command string) {
	switch command {
	case "restart", "crash":
		l.restart(command == "crash")
	case "congest", "drain":
		l.mu.Lock()
		waiting := l.onRoom
		l.congested, l.onRoom = command == "congest", nil
		l.mu.Unlock()
		for _, fn := range waiting {
			fn()
		}
	default:
		l.t.Fatalf("unknown command %q", command)
	}
}

func (l *routerLink) AppendHead(dst []byte, sid string, m *router.Message) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrived = append(l.arrived, received{strings.Clone(sid), string(m.Subject), string(m.Reply), string(m.Header), string(m.Body)})
	return dst
}

func (l *routerLink) Congested() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.congested
}

func (l *routerLink) NotifyRoom(fn func()) (stop func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.onRoom = append(l.onRoom, fn)
	return func() {}
}

func (*routerLink) Stage(...[]byte) bool    { return false }
func (*routerLink) Push()                   {}
func (*routerLink) AwaitRoom(time.Duration) {}
