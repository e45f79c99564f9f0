package tribus_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/reflect/protoregistry"

	"example.com/tribus"
	"example.com/tribus/internal/binarytest"
	"example.com/tribus/stream"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const bindings = `
producers:
  orders: {destination: orders}
consumers:
  billing: {destination: orders, group: billing}
`

func startApp(t *testing.T, broker *tribus.Broker, yaml string, parts ...stream.Part) *stream.App {
	t.Helper()
	config, err := stream.Parse("test.yaml", []byte(yaml))
	must(t, err)
	app, err := stream.Start(t.Context(), config, append(parts, stream.WithBinder(broker.Binder()))...)
	must(t, err)
	t.Cleanup(func() { must(t, app.Wait()) })
	return app
}

// collect returns a consumer, and the values that it gets.
func collect[T any](name string) (stream.Part, <-chan T) {
	values := make(chan T, 1024)
	return stream.Consumer(name, func(_ context.Context, value T) error {
		values <- value
		return nil
	}), values
}

func expect[T comparable](t *testing.T, values <-chan T, want T) {
	t.Helper()
	if got := binarytest.Receive(t, "a message", values); got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestEveryBrokerHasPortsOfItsOwn(t *testing.T) {
	taken := make(map[string]bool)
	for range 2 {
		broker := tribus.StartTest(t)
		for _, e := range []tribus.Endpoint{tribus.NATS, tribus.NameServer, tribus.RocketMQGRPC, tribus.DaprHTTP, tribus.DaprGRPC, tribus.Admin} {
			address := broker.Addr(e)
			if taken[address] || !strings.HasPrefix(address, "127.0.0.1:") {
				t.Errorf("%s is at %q", e, address)
			}
			taken[address] = true
			conn, err := broker.Dial(t.Context(), e)
			must(t, err)
			conn.Close()
		}
		if _, err := broker.Dial(t.Context(), tribus.WebSocket); err == nil || broker.Addr(tribus.WebSocket) != "" {
			t.Error("WebSocket is open, though no flag asked for it")
		}
	}
}

func TestClientsShareTopicsWithNoPortsInFakeTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := tribus.StartTest(t, tribus.NoPorts())
		if address := broker.Addr(tribus.NATS); address != "" {
			t.Errorf("NATS is at %s", address)
		}
		orders := stream.NewProducer[string]("orders", stream.Delayed)
		billing, billed := collect[string]("billing")
		startApp(t, broker, bindings, orders, billing)

		conn, err := nats.Connect("", nats.InProcessServer(broker))
		must(t, err)
		defer conn.Close()
		api, err := jetstream.New(conn)
		must(t, err)
		must(t, conn.Publish("orders", []byte("from NATS")))
		expect(t, billed, "from NATS")

		start := time.Now()
		must(t, orders.Send(t.Context(), "later", stream.Delay(time.Hour)))
		if got := <-billed; got != "later" || time.Since(start) < time.Hour {
			t.Errorf("got %q after %v", got, time.Since(start))
		}
		topic, err := api.Stream(t.Context(), "orders")
		must(t, err)
		if count := topic.CachedInfo().State.Msgs; count != 2 {
			t.Errorf("JetStream sees %d messages", count)
		}
	})
}

func TestDaprAppReachesAStreamConsumerWithNoPorts(t *testing.T) {
	type order struct{ ID string }
	broker := tribus.StartTest(t, tribus.NoPorts())
	billing, billed := collect[order]("billing")
	startApp(t, broker, bindings, billing)
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return broker.Dial(ctx, tribus.DaprHTTP)
	}}}
	response, err := client.Post("http://localhost/v1.0/publish/pubsub/orders", "application/json", strings.NewReader(`{"id":"o1"}`))
	must(t, err)
	response.Body.Close()
	expect(t, billed, order{"o1"})
}

func TestMessagesOutlastTheBroker(t *testing.T) {
	dir := t.TempDir()
	first, err := tribus.Start(dir, tribus.NoPorts())
	must(t, err)
	orders := stream.NewProducer[string]("orders")
	app := startApp(t, first, bindings, orders)
	must(t, orders.Send(t.Context(), "kept"))
	if _, err := tribus.Start(dir, tribus.NoPorts()); err == nil {
		t.Error("two brokers have one folder")
	}
	must(t, errors.Join(app.Close(), first.Close(t.Context()), first.Close(t.Context())))

	second, err := tribus.Start(dir, tribus.NoPorts())
	must(t, err)
	t.Cleanup(func() { must(t, second.Close(context.Background())) })
	billing, billed := collect[string]("billing")
	startApp(t, second, bindings, billing)
	expect(t, billed, "kept")
}

func TestBadFlagsAreRefusedByName(t *testing.T) {
	for flag, want := range map[string]string{
		"--nats-prot=1":     "unknown flag: --nats-prot",
		"--doors=kafka":     "--doors",
		"--data=elsewhere":  "--data is not for an embedded broker",
		"--nats-port=0":     "--nats-port contradicts NoPorts",
		"--doors=rocketmq":  "the rocketmq door needs ports",
		"doors=nats":        `"doors=nats" is not a flag`,
		"--log-level=debug": "use tribus.Logger",
	} {
		if _, err := tribus.Start(t.TempDir(), tribus.NoPorts(), tribus.Flags(flag)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", flag, err)
		}
	}
	if _, err := tribus.Start(""); err == nil {
		t.Error("a broker started with no folder")
	}
}

// Protobuf panics at start-up if two packages register one name or file, and the SDKs of
// Dapr and RocketMQ register their protocols'.
func TestNoProtobufNameOfAnSDKIsTaken(t *testing.T) {
	ofAnSDK := regexp.MustCompile(`^(dapr|apache)\b`)
	for file := range protoregistry.GlobalFiles.RangeFiles {
		if ofAnSDK.MatchString(string(file.Package())) || ofAnSDK.MatchString(file.Path()) {
			t.Errorf("the broker registers %s, of the package %s", file.Path(), file.Package())
		}
	}
	if protoregistry.GlobalFiles.NumFilesByPackage("tribus.dapr") == 0 {
		t.Error("the Dapr door's messages are not registered, so this test sees nothing")
	}
}
