package stan_test

import (
	"bytes"
	"runtime"
	"strconv"
	"testing"

	"github.com/nats-io/stan.go/pb"

	"example.com/tribus/internal/door/nats/stan"
	"example.com/tribus/internal/router"
)

func TestIdleClientsAndSubscriptionsHoldNoGoroutine(t *testing.T) {
	f := startAlone(t, stan.Options{})
	c := f.connect("me")
	f.publish(c, "foo", 1, 1)
	for i := range 10 {
		f.subscribe(f.connect(strconv.Itoa(i)), "foo", []string{"", "q"}[i%2])
	}
	f.publish(c, "foo", 2, 50)
	stacks := make([]byte, 1<<20)
	eventually(t, "no goroutine is in the package", func() bool {
		return !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("door/nats/stan."))
	})
}

func TestPublishingAllocatesNothingPerMessage(t *testing.T) {
	f := startAlone(t, stan.Options{})
	c := f.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb", ConnID: []byte("c")})
	body, err := (&pb.PubMsg{ClientID: "me", ConnID: []byte("c"), Guid: "g", Subject: "foo", Data: []byte("data")}).Marshal()
	check(t, err)
	m, out := &router.Message{Subject: []byte(c.PubPrefix + ".foo"), Reply: []byte("acks"), Body: body}, f.router.NewPublisher()

	const perRead, reads = 1000, 10
	allocations := testing.AllocsPerRun(reads, func() {
		for range perRead {
			out.Publish(m)
		}
		out.Flush()
		f.broker.Sync()
	})
	if stored := f.broker.Topic("_STAN_foo").State().Messages; allocations > perRead/5 || stored != (reads+1)*perRead {
		t.Errorf("%v allocations for each %d messages, and %d stored", allocations, perRead, stored)
	}
}
