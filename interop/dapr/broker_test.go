//go:build interop

package dapr

import (
	"testing"

	"github.com/nats-io/nats.go"
)

// In these tests a real daprd is the sidecar, and Tribus only its broker.

func TestDaprdOnJetStream(t *testing.T) {
	needDaprd(t)
	t.Parallel()
	url := "nats://" + tribus(t).broker.Addresses["nats"]
	// The component does not make its stream.
	conn, err := nats.Connect(url)
	must(t, err)
	defer conn.Close()
	js, err := conn.JetStream()
	must(t, err)
	_, err = js.AddStream(&nats.StreamConfig{Name: "shop", Subjects: []string{"orders"}})
	must(t, err)

	yaml := component("pubsub", "pubsub.jetstream", "natsURL", url, "streamName", "shop", "durableName", "shop", "queueGroupName", "shop")
	expectRedelivery(t, "event.data.n", yaml)
}

func TestDaprdOnRocketMQ(t *testing.T) {
	needDaprd(t)
	t.Parallel()
	yaml := component("pubsub", "pubsub.rocketmq", "nameServer", tribus(t).broker.Addresses["nameserver"],
		"consumerGroup", "shop", "fromWhere", "CONSUME_FROM_FIRST_OFFSET", "content-type", jsonType, "logLevel", "error")
	// The component wraps what it receives in a second envelope.
	expectRedelivery(t, "event.data.data.n", yaml)
}

// expectRedelivery checks that a backlog waits for the app, that the broker brings
// back what the app fails, and that it goes on delivering. Each message's number
// is at path.
func expectRedelivery(t *testing.T, path, component string) {
	p := platform{sidecar: daprd}
	publisher := p.start(t, "till", resources(t, component))
	publisher.awaitSubscribed(t)
	publisher.publish(t, "orders", jsonType, `{"n": 1}`)

	app := &recorder{subscriptions: `[{"pubsubName": "pubsub", "topic": "orders", "route": "orders"}]`}
	app.follow(answer{status: "RETRY"})
	app.attach(t, p, "http", resources(t, component))
	expectSame(t, summaries(app.await(t, 2), path), []string{path + "=1", path + "=1"})

	app.follow()
	publisher.publish(t, "orders", jsonType, `{"n": 2}`)
	expectSame(t, summaries(app.await(t, 1), path), []string{path + "=2"})
}
