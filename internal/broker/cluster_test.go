package broker_test

import (
	"errors"
	"fmt"
	"testing"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

// publishUntilStored repeats a publish that an election has cut short. Its id keeps it from being stored twice.
func publishUntilStored(t *testing.T, b *broker.Broker, topic, body string) {
	t.Helper()
	for {
		batch := b.NewBatch()
		batch.AppendWith(b.Topic(topic), 0, &message.Message{Subject: []byte(topic), Body: []byte(body)}, &broker.AppendOptions{ID: []byte(body)})
		if err := batch.Commit(); err == nil {
			return
		} else if !errors.Is(err, broker.ErrUnavailable) && !errors.Is(err, broker.ErrOutcomeUnknown) {
			t.Fatal(err)
		}
	}
}

func TestNodesOverRealConnections(t *testing.T) {
	nodes := brokertest.Cluster(t, 3)
	if _, err := nodes[0].Broker.EnsureTopic("orders", 1); err != nil {
		t.Fatal(err)
	}
	want := ""
	for round := range 6 {
		brokertest.AwaitReady(t, nodes...)
		away := nodes[round%3]
		away.Stop()
		for _, n := range nodes {
			if body := fmt.Sprint(n.Name, round); n != away {
				publishUntilStored(t, n.Broker, "orders", body)
				want += body
			}
		}
		if round == 4 {
			away.Disk = simdisk.New()
		}
		away.Restart()
	}
	brokertest.AwaitReady(t, nodes...)
	for _, n := range nodes {
		got := ""
		if err := n.Broker.Topic("orders").Read(1, func(r *broker.Record) bool { got += string(r.Body); return true }); err != nil || got != want {
			t.Errorf("node %s has %q, %v; want %q", n.Name, got, err, want)
		}
	}
}
