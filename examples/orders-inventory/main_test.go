package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"example.com/tribus"
	"example.com/tribus/examples/internal/exampletest"
	"example.com/tribus/internal/binarytest"
	"example.com/tribus/stream"
)

// A shop is the order service, running.
type shop struct {
	*testing.T
	url  string
	stop func()
}

func openShop(t *testing.T, config stream.Config, data string) shop {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	stop := exampletest.Go(t, func(ctx context.Context) error { return runOrders(ctx, config, data, listener) })
	return shop{t, "http://" + listener.Addr().String(), stop}
}

func (s shop) call(method, path string) string {
	s.Helper()
	request, _ := http.NewRequestWithContext(s.Context(), method, s.url+path, nil)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= 300 {
		s.Fatalf("%s %s: %s %q, %v", method, path, response.Status, body, err)
	}
	return strings.TrimSpace(string(body))
}

func (s shop) status(id string) string { return s.call(http.MethodGet, "/orders/"+id) }

func TestEachServiceWorksWhileTheOtherIsDown(t *testing.T) {
	broker, data := tribus.StartTest(t), t.TempDir()
	config := exampletest.Config(t, broker, "app.yaml")

	// There is no inventory service yet.
	s := openShop(t, config, data)
	var ids []string
	for _, item := range []string{"tea", "tea", "tea", "jam"} {
		id := s.call(http.MethodPost, "/orders?item="+item)
		if ids = append(ids, id); s.status(id) != "pending" {
			t.Fatalf("the order is %s", s.status(id))
		}
	}
	s.stop()

	// Now there is no order service. A group of the test's own sees the answers.
	answers := make(chan reservation, 16)
	watching := stream.Config{Consumers: map[string]stream.ConsumerConfig{"watch": {Destination: "reservations", Group: "test"}}}
	exampletest.Go(t, func(ctx context.Context) error {
		return stream.Run(ctx, watching, stream.WithBinder(broker.Binder()), stream.Consumer("watch", func(_ context.Context, r reservation) error {
			answers <- r
			return nil
		}))
	})
	stopInventory := exampletest.Go(t, func(ctx context.Context) error { return runInventory(ctx, config, data, 2) })
	for range ids {
		binarytest.Receive(t, "a reservation", answers)
	}
	stopInventory()

	s = openShop(t, config, data)
	for i, want := range []string{"confirmed", "confirmed", "sold out", "confirmed"} {
		binarytest.Eventually(t, "the order has its answer", func() bool { return s.status(ids[i]) != "pending" })
		if got := s.status(ids[i]); got != want {
			t.Errorf("order %d is %s, want %s", i, got, want)
		}
	}
}
