package monitor

import (
	"context"
	"net/http"
	"testing"

	natsgo "github.com/nats-io/nats.go"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/jetstream"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/router"
)

// startWithStreams has 3 messages in ORDERS, of which "billing" has been given
// one, and 1 in the memory stream CACHE.
func startWithStreams(t *testing.T) fixture {
	b, r := brokertest.New(t), router.New()
	service := jetstream.New(jetstream.Options{Broker: b, Router: r, Replies: reply.New(b, r), ServerName: "east"})
	f := start(t, nats.Options{Router: r, JetStream: true, Drain: service.Drain}, Options{JetStream: service})
	js, err := f.connect(f.options.Clients.String(), "shop").JetStream(natsgo.MaxWait(patience))
	check(t, err)

	for _, config := range []natsgo.StreamConfig{{Name: "ORDERS", MaxBytes: 5000}, {Name: "CACHE", Storage: natsgo.MemoryStorage}} {
		_, err := js.AddStream(&config)
		check(t, err)
	}
	for _, subject := range []string{"ORDERS", "ORDERS", "ORDERS", "CACHE"} {
		_, err := js.Publish(subject, []byte("1234"))
		check(t, err)
	}
	billing, err := js.PullSubscribe("ORDERS", "billing")
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	_, err = billing.Fetch(1, natsgo.Context(ctx))
	check(t, err)
	_, err = billing.ConsumerInfo() // This waits until the delivery is on record.
	check(t, err)
	return f
}

func TestJetStreamEndpoints(t *testing.T) {
	f := startWithStreams(t)
	const account, orders = " account_details.0.", " account_details.0.stream_detail.1."
	for target, pairs := range map[string]string{
		"/varz": `jetstream.stats.storage=120 jetstream.stats.api.level=4 jetstream.config.sync_always=true`,
		"/jsz":  `streams=2 consumers=1 messages=4 storage=120 reserved_storage=5000 accounts=1 total=1 account_details=null disabled=null`,

		"/jsz?accounts=true":          account + `name="$G"` + account + `storage=120` + account + `stream_detail=null`,
		"/jsz?acc=$G":                 account + `id="$G"`,
		"/jsz?acc=other&streams=1":    `account_details=null`,
		"/jsz?accounts=true&offset=1": `account_details=null`,
		"/jsz?streams=true": account + `stream_detail.*.name=["CACHE","ORDERS"]` + account + `stream_detail.*.state.messages=[1,3]` +
			orders + `cluster.leader="east"` + orders + `config=null` + orders + `consumer_detail=null`,
		"/jsz?consumers=true": orders + `consumer_detail.*.name=["billing"]` + orders + `consumer_detail.0.num_pending=2` +
			orders + `consumer_detail.0.num_ack_pending=1` + orders + `consumer_detail.0.config=null`,
		"/jsz?consumers=true&config=true&raft=true": `streams_leader=2` + orders + `config.max_bytes=5000` +
			orders + `consumer_detail.0.config.durable_name="billing"`,
	} {
		f.expect(target, pairs)
	}
}

func TestHealthOfNamedStreamsAndConsumers(t *testing.T) {
	f := startWithStreams(t)
	for query, want := range map[string]int{
		"":                                http.StatusOK,
		"&stream=ORDERS":                  http.StatusOK,
		"&stream=ORDERS&consumer=billing": http.StatusOK,
		"&stream=ORDERS&consumer=other":   http.StatusNotFound,
		"&stream=CACHE&consumer=billing":  http.StatusNotFound,
		"&stream=OTHER":                   http.StatusNotFound,
		"&consumer=billing":               http.StatusBadRequest,
	} {
		if w := f.get("/healthz?account=$G" + query); w.Code != want {
			t.Errorf("%s: %d %s", query, w.Code, w.Body)
		}
	}
}

func TestWithoutJetStream(t *testing.T) {
	f := start(t, nats.Options{Router: router.New()}, Options{})
	f.expect("/jsz?consumers=true", `disabled=true`)
	f.expect("/varz", `jetstream={}`)
	f.expect("/healthz?account=$G&stream=ORDERS", `status="unavailable"`)
}
