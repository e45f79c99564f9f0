package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/stan.go"
)

func TestStreamingClientCarriesOnAfterSIGKILL(t *testing.T) {
	flags := []string{"--data", t.TempDir(), "--stan-cluster-id", "prod"}
	s := serve(t, flags...)
	reconnected := make(chan struct{}, 1)
	client, err := stan.Connect("prod", "billing", stan.NatsURL(s.addresses["nats"]), stan.ConnectWait(patience),
		stan.NatsOptions(nats.ReconnectWait(10*time.Millisecond), nats.ReconnectHandler(func(*nats.Conn) { reconnected <- struct{}{} })))
	must(t, err)
	defer client.Close()

	// Each subscriber acks nothing until the server has been killed.
	subscribers := map[string]chan *stan.Msg{"": make(chan *stan.Msg, 100), "durable": make(chan *stan.Msg, 100)}
	for durable, messages := range subscribers {
		_, err := client.Subscribe("orders", func(m *stan.Msg) { messages <- m },
			stan.DurableName(durable), stan.SetManualAckMode(), stan.AckWait(time.Second), stan.MaxInflight(1))
		must(t, err)
	}
	must(t, client.Publish("orders", []byte("order 1")))
	for _, messages := range subscribers {
		receive(t, "the first delivery", messages)
	}
	must(t, client.Publish("orders", []byte("order 2")))

	s.kill()
	s = serve(t, append(flags, "--nats-port", portOf(s.addresses["nats"]))...)
	receive(t, "the client to reconnect", reconnected)
	must(t, client.Publish("orders", []byte("order 3")))
	for durable, messages := range subscribers {
		for next := uint64(1); next <= 3; {
			m := receive(t, fmt.Sprintf("message %d on subscription %q", next, durable), messages)
			if m.Sequence > next || string(m.Data) != fmt.Sprint("order ", m.Sequence) || m.Sequence == 1 && !m.Redelivered {
				t.Fatalf("subscription %q got %v while waiting for message %d", durable, m, next)
			}
			must(t, m.Ack())
			next = max(next, m.Sequence+1)
		}
	}

	stream, err := s.jetStream().Stream(t.Context(), "_STAN_orders")
	must(t, err)
	stored, err := stream.GetMsg(t.Context(), 2)
	must(t, err)
	if stored.Subject != "orders" || string(stored.Data) != "order 2" {
		t.Errorf("JetStream reads %q on %q", stored.Data, stored.Subject)
	}
	must(t, client.Close())
}
