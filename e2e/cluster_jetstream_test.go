package e2e

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/binarytest"
)

func TestJetStreamCarriesOnWhenItsLeaderIsKilled(t *testing.T) {
	const messages = 200
	c := binarytest.StartCluster(t, 3, "--doors", "nats,admin")
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	connect := func(n *binarytest.Node) jetstream.JetStream {
		nc, err := nats.Connect(n.Addresses["nats"], nats.NoReconnect(), nats.Timeout(patience))
		must(t, err)
		t.Cleanup(nc.Close)
		js, err := jetstream.New(nc)
		must(t, err)
		return js
	}
	stream, err := connect(c.Nodes[0]).CreateStream(ctx, jetstream.StreamConfig{Name: "orders", Replicas: 3})
	must(t, err)
	binarytest.Eventually(t, "the stream has a leader", func() bool {
		info, err := stream.Info(ctx)
		return err == nil && info.Cluster.Leader != ""
	})
	leader := c.Node(stream.CachedInfo().Cluster.Leader)
	others := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *binarytest.Node) bool { return n == leader })
	publisher, subscriber := connect(others[0]), connect(others[1])

	// The pull outlasts the test, so only a word from the server makes the client ask again.
	consumer, err := subscriber.CreateConsumer(ctx, "orders", jetstream.ConsumerConfig{Durable: "billing", AckWait: time.Second})
	must(t, err)
	received := make(chan string, 100*messages)
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		received <- string(m.Data())
		_ = m.Ack() // A lost ack brings the message again.
	}, jetstream.PullExpiry(time.Hour))
	must(t, err)
	defer consuming.Stop()

	for i := range messages {
		if i == messages/2 {
			leader.Kill()
		}
		id := strconv.Itoa(i)
		binarytest.Eventually(t, "message "+id+" is acknowledged", func() bool {
			ack, err := publisher.Publish(ctx, "orders", []byte(id), jetstream.WithMsgID(id))
			if err == nil && ack.Sequence != uint64(i+1) {
				t.Fatalf("message %d has sequence %d", i, ack.Sequence)
			}
			return err == nil
		})
	}
	for seen := map[string]bool{}; len(seen) < messages; {
		seen[receive(t, "a message", received)] = true
	}

	leader.Restart()
	stream, err = connect(leader).Stream(ctx, "orders")
	must(t, err)
	last, err := stream.GetMsg(ctx, messages)
	if must(t, err); string(last.Data) != strconv.Itoa(messages-1) {
		t.Errorf("the restarted node has %q as the last message", last.Data)
	}

	response, err := http.Get("http://" + leader.Addresses["admin"] + "/jsz")
	must(t, err)
	defer response.Body.Close()
	var jsz struct {
		Meta struct {
			Name string
			Size int `json:"cluster_size"`
		} `json:"meta_cluster"`
	}
	if must(t, json.NewDecoder(response.Body).Decode(&jsz)); jsz.Meta.Name != "tribus" || jsz.Meta.Size != 3 {
		t.Errorf("/jsz shows %+v", jsz.Meta)
	}
}
