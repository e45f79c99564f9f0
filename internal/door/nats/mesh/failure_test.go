package mesh_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/router"
)

func (n *node) urls() string { return strings.Join(n.mesh.URLs().TCP, " ") }

func (n *node) congested(route string) bool {
	out := n.NewPublisher()
	defer out.Flush()
	return out.Congested([]byte(route))
}

func TestSilentNodeIsDroppedAndComesBack(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, c *node) {
		near, far, gone := b.client("x"), c.client("x"), c.client("old")
		before := a.Link("c")
		settle(time.Minute)
		equal(t, "an idle link", a.Link("c"), before)

		c.freeze()
		settle(7 * time.Second)
		equal(t, "link", a.Link("c"), 0)
		equal(t, "URLs", a.urls(), "a b")
		a.client().publish("x", "1")
		near.expect("x|x|||1")

		gone.Close()
		far.subscribe("new")
		far.Flush()
		c.thaw()
		settle(time.Second)
		equal(t, "a new link", a.Link("c") != 0 && a.Link("c") != before, true)
		equal(t, "URLs", a.urls(), "a b c")
		equal(t, "old interest", a.client().publish("old", ""), false)
		a.client().publish("new", "2")
		far.expect("new|new|||2")
	})
}

func TestStuckNodeHoldsUpNobodyForLong(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, c *node) {
		healthy := b.client("work q")
		c.client("bulk", "work q")
		c.freeze()
		publisher, body, began := a.client(), strings.Repeat("z", 1<<20), time.Now()
		for range 8 {
			publisher.publish("bulk", body)
		}
		equal(t, "congested", a.congested("bulk"), true)
		for range 50 {
			publisher.publish("work", "")
		}
		equal(t, "the healthy member's share", len(healthy.take()), 50)

		for range 160 {
			publisher.publish("bulk", body)
		}
		synctest.Wait()
		equal(t, "link past its limit", a.Link("c"), 0)
		if waited := time.Since(began); waited > time.Second {
			t.Errorf("the publisher waited %v", waited)
		}
	})
}

func TestCongestedSubscriberHoldsBackOtherNodes(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, c *node) {
		slow, publisher := b.client("x"), a.client()
		slow.setCongested(true)
		publisher.publish("x", "1")
		synctest.Wait()
		equal(t, "congested", a.congested("x") && c.congested("x"), true)

		began := time.Now()
		publisher.publish("x", strings.Repeat("z", 640<<10))
		equal(t, "the publisher's pause", time.Since(began).Round(10*time.Millisecond), 100*time.Millisecond)
		settle(time.Second)
		began = time.Now()
		publisher.publish("x", strings.Repeat("z", 640<<10))
		equal(t, "its pause for one that has stopped", time.Since(began), 0)

		var room atomic.Bool
		defer a.NotifyRoom([]byte("x"), func() { room.Store(true) })()
		equal(t, "room too soon", room.Load(), false)
		slow.setCongested(false)
		equal(t, "room", room.Load() && !a.congested("x"), true)

		slow.setCongested(true)
		publisher.publish("x", "2")
		synctest.Wait()
		b.client("x")
		equal(t, "congested beside a new subscriber", a.congested("x"), false)
	})
}

func TestQueueGroupPassesOverACongestedNode(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, c *node) {
		slow, healthy, publisher := b.client("w q"), c.client("w q"), a.client()
		slow.setCongested(true)
		for range 100 {
			publisher.publish("w", "")
			synctest.Wait()
		}
		equal(t, "the slow member's share", len(slow.take()), 1)
		equal(t, "the other's", len(healthy.take()), 99)
		slow.setCongested(false)
	})
}

func TestCloseSendsWhatIsPending(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, _ *node) {
		subscriber, out := b.client("x"), a.NewPublisher()
		for range 1000 {
			out.Send(&router.Message{Subject: []byte("x"), Body: make([]byte, 1000)})
		}
		out.Flush()
		a.mesh.Close()
		equal(t, "deliveries", len(subscriber.take()), 1000)
		equal(t, "URLs", b.urls(), "b c")

		a.join()
		settle(time.Second)
		equal(t, "URLs after a restart", b.urls(), "b a c")
	})
}

func TestLinksFollowTheListOfNodes(t *testing.T) {
	inCluster(t, func(t *testing.T, a, _, _ *node) {
		a.network.SetAddresses(map[string]string{"b": "b"})
		settle(time.Second)
		equal(t, "URLs", a.urls(), "a b")
		a.network.SetAddresses(map[string]string{"b": "b", "c": "c"})
		settle(time.Second)
		equal(t, "URLs", a.urls(), "a b c")
	})
}

func TestThoseWhoWaitForRoomHearOfABrokenLink(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, _ *node) {
		b.client("x")
		b.freeze()
		a.client().publish("x", strings.Repeat("z", 7<<20))
		var room atomic.Bool
		defer a.NotifyRoom([]byte("x"), func() { room.Store(true) })()
		equal(t, "room too soon", room.Load(), false)
		settle(7 * time.Second)
		equal(t, "told", room.Load(), true)
	})
}
