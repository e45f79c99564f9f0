package mesh_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/router"
	"example.com/tribus/internal/subject"
)

func TestOneCopyCrossesAndOnlyToInterest(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, c *node) {
		first, second := b.client("x.y", "x.*", "x.> q"), b.client("x.y")
		c.client("other")
		publisher := a.client()
		equal(t, "taken", publisher.publish("x.y", "1"), true)
		first.expect("x.y|x.y|||1", "x.*|x.y|||1", "x.> q|x.y|||1")
		second.expect("x.y|x.y|||1")

		first.Close()
		synctest.Wait()
		publisher.publish("x.y", "2")
		second.expect("x.y|x.y|||2")
		second.Close()
		synctest.Wait()
		equal(t, "taken with nobody left", publisher.publish("x.y", "3"), false)
		equal(t, "sent to b", a.sentTo(b), 2)
		equal(t, "sent to c", a.sentTo(c), 0)
	})
}

func TestHandlersSeeOnlyTheirOwnNode(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, _ *node) {
		var seen atomic.Int64
		for _, n := range []*node{a, b} {
			_, _ = n.Handle("x", func(*router.Publisher, *router.Message) bool { return seen.Add(1) > 0 })
		}
		subscriber := b.client("x")
		a.client().publish("x", "1")
		subscriber.expect("x|x|||1")
		equal(t, "handled", seen.Load(), 1)
	})
}

func TestDeliveryKeepsItsOwnSubject(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, _ *node) {
		subscriber, onlooker := b.client("inbox"), b.client("orders")
		large := strings.Repeat("z", 1<<20)
		out := a.NewPublisher()
		for _, body := range []string{"", large, "end"} {
			out.Deliver([]byte("inbox"), &router.Message{Subject: []byte("orders"), Reply: []byte("ack"), Header: []byte("h"), Body: []byte(body)})
		}
		out.Flush()
		subscriber.expect("inbox|orders|ack|h|", "inbox|orders|ack|h|"+large, "inbox|orders|ack|h|end")
		onlooker.expect()
	})
}

func TestQueueMembersGetEqualSharesWhereverTheyAre(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, c *node) {
		members := []*client{a.client("w q"), b.client("w q"), b.client("w q"), b.client("* q"), c.client("> q")}
		publisher := a.client()
		const each = 2000
		for range each * len(members) {
			publisher.Publish(&router.Message{Subject: []byte("w")})
		}
		publisher.Flush()
		total := 0
		for i, member := range members {
			got := len(member.take())
			if total += got; got < each*8/10 || got > each*12/10 { // ten standard deviations
				t.Errorf("member %d got %d, want about %d", i, got, each)
			}
		}
		equal(t, "deliveries", total, each*len(members))
	})
}

// The inbox has a subscriber already, who has not flushed: so the requester's own
// subscription changes nothing that it could send ahead of the request.
func TestInterestArrivesBeforeWhatFollowsIt(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, _ *node) {
		b.Serve("echo", func(p *router.Publisher, m *router.Message) bool { return p.Send(&router.Message{Subject: m.Reply}) })
		other, requester := a.client(), a.client()
		other.subscribe("inbox")
		requester.subscribe("inbox")
		requester.Forward("b", "echo", &router.Message{Subject: []byte("x"), Reply: []byte("inbox")})
		requester.Flush()
		requester.expect("inbox|inbox|||")
	})
}

func TestWatchesFollowOtherNodes(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, _ *node) {
		var changes atomic.Int64
		a.WatchBinding("d", "q", func() { changes.Add(1) })
		b.client("d", "* q")
		equal(t, "interest", a.HasInterest([]byte("d")), true)
		equal(t, "bound", a.IsBound([]byte("d"), "q"), false)
		b.client("d q")
		equal(t, "bound", a.IsBound([]byte("d"), "q"), true)
		b.mesh.Close()
		synctest.Wait()
		equal(t, "interest once the node is gone", a.HasInterest([]byte("d")), false)
		equal(t, "changes", changes.Load(), 2)
	})
}

func TestLastMessageOfALimitedSubscriptionEndsItsInterest(t *testing.T) {
	inCluster(t, func(t *testing.T, a, b, c *node) {
		subscriber := b.client("x")
		subscriber.Unsubscribe([]byte("x"), 1)
		a.client().publish("x", "1")
		subscriber.expect("x|x|||1")
		equal(t, "interest", a.HasInterest([]byte("x")) || c.HasInterest([]byte("x")), false)
	})
}

// Subscriptions and links come and go at random, and each message must reach whom
// it would on one node.
func TestClusterRoutesAsOneNodeWould(t *testing.T) {
	patterns, queues, subjects := []string{"a", "b", "*", ">", "a.b", "a.*", "*.b", "a.>"}, []string{"", "", " p", " q"}, []string{"a", "b", "a.b", "c.b"}
	for seed := range uint64(10) {
		inCluster(t, func(t *testing.T, a, b, c *node) {
			random, nodes := rand.New(rand.NewPCG(seed, 0)), []*node{a, b, c}
			var clients []*client
			held := map[*client]map[string]bool{}
			for i := range 6 {
				clients = append(clients, nodes[i%3].client())
				held[clients[i]] = map[string]bool{}
			}
			for step := range 300 {
				actor := pick(random, clients)
				switch s := pick(random, patterns) + pick(random, queues); {
				case step%50 == 49:
					pick(random, nodes).network.Disconnect(pick(random, nodes).name)
					settle(time.Second)
				case len(held[actor]) > 2:
					actor.UnsubscribeAll()
					clear(held[actor])
				case held[actor][s]:
					actor.Unsubscribe([]byte(s), 0)
					delete(held[actor], s)
				default:
					actor.subscribe(s)
					held[actor][s] = true
				}
				actor.Flush()
				synctest.Wait()
				if err := checkRouting(pick(random, clients), pick(random, subjects), held); err != nil {
					t.Fatalf("seed %d, step %d: %v", seed, step, err)
				}
			}
		})
	}
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func checkRouting(publisher *client, subj string, held map[*client]map[string]bool) error {
	// A queue group is named by itself, and a plain subscription by its holder too.
	name := func(c *client, s string) string {
		if _, queue, is := strings.Cut(s, " "); is {
			return queue
		}
		return fmt.Sprintf("%p %s", c, s)
	}
	var got, want []string
	taken := publisher.publish(subj, "")
	for c, subscriptions := range held {
		for s := range subscriptions {
			if pattern, _, _ := strings.Cut(s, " "); subject.Matches(pattern, []byte(subj)) {
				want = append(want, name(c, s))
			}
		}
		for _, line := range c.take() {
			sid, _, _ := strings.Cut(line, "|")
			got = append(got, name(c, sid))
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if want = slices.Compact(want); !slices.Equal(got, want) || taken != (len(want) > 0) {
		return fmt.Errorf("%s reached %q (taken: %t), want %q", subj, got, taken, want)
	}
	return nil
}
