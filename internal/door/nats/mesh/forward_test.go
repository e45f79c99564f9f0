package mesh_test

import (
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/router"
)

func request(body string) *router.Message {
	return &router.Message{Subject: []byte("x"), Reply: []byte("inbox"), Body: []byte(body)}
}

// serveEcho answers at Flush. A "block" first waits for the returned channel to close.
func (n *node) serveEcho() (unblock chan struct{}) {
	unblock = make(chan struct{})
	bodies := router.NewLocal(func(p *router.Publisher, bodies *[]string) {
		for _, body := range *bodies {
			if body == "block" {
				<-unblock
			}
			p.Send(&router.Message{Subject: []byte("inbox"), Body: []byte(p.Origin() + body)})
		}
		*bodies = nil
	})
	n.Serve("echo", func(p *router.Publisher, m *router.Message) bool {
		*bodies.Of(p) = append(*bodies.Of(p), string(m.Body))
		return !p.Forward("c", "echo", m)
	})
	return unblock
}

func TestForwardReachesOneServiceInOrder(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, c *node) {
		b.serveEcho()
		c.serveEcho()
		onlooker, requester := b.client("x"), a.client("inbox")
		var want []string
		for i := range 1000 {
			requester.Forward("b", "echo", request(strconv.Itoa(i)))
			if want = append(want, "inbox|inbox|||a"+strconv.Itoa(i)); i%7 == 0 {
				requester.Flush()
			}
		}
		requester.Flush()
		requester.expect(want...)
		onlooker.expect()
		equal(t, "sent to an unknown node", requester.Forward("d", "echo", request("")), false)
	})
}

func TestRequestThatNoServiceTakes(t *testing.T) {
	inCluster(t, func(_ *testing.T, a, _, _ *node) {
		requester := a.client("inbox")
		for _, requester.NoResponders = range []bool{false, true} {
			requester.Forward("b", "none", request(""))
			requester.Flush()
		}
		requester.expect("inbox|inbox||NATS/1.0 503/Nats-Subject: x//|")
	})
}

func TestBlockedServiceHoldsUpOnlyItsClient(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, _ *node) {
		unblock := b.serveEcho()
		b.Serve("drop", func(*router.Publisher, *router.Message) bool { return true })
		flooder, other, subscriber := a.client(), a.client("inbox"), b.client("y")
		flooder.Forward("b", "echo", request("block"))
		flooder.Flush()
		synctest.Wait()
		var megabytes atomic.Int64
		go func() {
			for ; megabytes.Load() < 20; megabytes.Add(1) {
				flooder.Forward("b", "drop", &router.Message{Subject: []byte("x"), Body: make([]byte, 1<<20)})
				flooder.Flush()
			}
		}()
		synctest.Wait()
		equal(t, "megabytes sent ahead", megabytes.Load(), 3)

		other.Forward("b", "echo", request("1"))
		other.publish("y", "2")
		other.expect("inbox|inbox|||a1")
		subscriber.expect("y|y|||2")

		close(unblock)
		other.expect("inbox|inbox|||ablock")
		equal(t, "megabytes sent in the end", megabytes.Load(), 20)
	})
}

func TestSyncWaitsForEveryLane(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, _ *node) {
		unblock, requester := b.serveEcho(), a.client("inbox")
		equal(t, "an idle link", a.Sync(t.Context(), "b"), nil)
		requester.Forward("b", "echo", request("block"))
		requester.Flush()

		synced := make(chan error, 1)
		go func() { synced <- a.Sync(t.Context(), "b") }()
		synctest.Wait()
		equal(t, "answers too soon", len(synced), 0)
		a.network.Disconnect("b")
		equal(t, "a broken link", errors.Is(<-synced, router.ErrNoLink), true)

		// The next link does not overtake what came over the last.
		settle(time.Second)
		requester.Forward("b", "echo", request("next"))
		requester.Flush()
		go func() { synced <- a.Sync(t.Context(), "b") }()
		requester.expect()
		equal(t, "answers too soon", len(synced), 0)
		close(unblock)
		equal(t, "once served", <-synced, nil)
		requester.expect("inbox|inbox|||ablock", "inbox|inbox|||anext")
	})
}
