package rabbitmq

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"pgregory.net/rapid"

	"example.com/tribus/binder"
)

func expectRefusal(t *testing.T, err error, key string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), key) || strings.Contains(err.Error(), "secret") {
		t.Errorf("got %v, want %s named and no secret", err, key)
	}
}

func TestBadMetadataIsRefusedByName(t *testing.T) {
	for key, value := range map[string]string{
		"connectionString": "amqp://user:secret/x@[", "protocol": "http", "autoAck": "true", "saslExternal": "true", "exchangeKind": "wide",
		"deliveryMode": "3", "prefetchCount": "-1", "ttlInSeconds": "soon", "concurrency": "many", "caCert": "secret", "maxLen": "x",
	} {
		_, err := parseSettings(map[string]string{key: value})
		expectRefusal(t, err, key)
	}
	_, err := parseSettings(map[string]string{"host": "amqp://localhost", "protocol": "amqps"})
	expectRefusal(t, err, "protocol")

	s, _ := parseSettings(map[string]string{"deletedWhenUnused": "true"})
	long := strings.Repeat("x", 256)
	for _, c := range [][3]string{{"queueType", "stream"}, {"queueType", "quorum"}, {"maxPriority", "-2"}, {"routingKey", "a," + long}, {"queueName", long, "queue"}, {"queueName", "a\n", "queue"}} {
		_, err := s.parseQueue(binder.ConsumerConfig{Destination: "orders", Group: "g", Metadata: map[string]string{c[0]: c[1]}})
		expectRefusal(t, err, cmp.Or(c[2], c[0]))
	}
}

func TestSilentBrokerDoesNotOutlastTheContext(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		if conn, err := ln.Accept(); err == nil {
			context.AfterFunc(t.Context(), func() { conn.Close() })
		}
		cancel()
	}()
	if _, err := New(ctx, map[string]string{"hostname": ln.Addr().String()}, nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestAnyHeadersComeBack(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "", "CC", "x-first-death-queue", escapedHeader, failuresHeader, strings.Repeat("n", 256)})
	header := rapid.Custom(func(t *rapid.T) binder.Header {
		return binder.Header{Name: name.Draw(t, "name"), Value: rapid.String().Draw(t, "value")}
	})
	rapid.Check(t, func(t *rapid.T) {
		sent := binder.Message{Key: rapid.String().Draw(t, "key"), Headers: rapid.SliceOf(header).Draw(t, "headers")}
		got := new(settings).decode(&amqp.Delivery{Headers: encodeHeaders(&sent)}, "orders")
		for _, headers := range [][]binder.Header{sent.Headers, got.Headers} {
			slices.SortStableFunc(headers, func(a, b binder.Header) int { return strings.Compare(a.Name, b.Name) })
		}
		if !slices.Equal(got.Headers, sent.Headers) || got.Key != sent.Key || got.Attempt != 1 {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestForeignMessagesGetIDs(t *testing.T) {
	const event = `{"specversion":"1.0","id":"e1"}`
	id := func(label, body string) string {
		return new(settings).decode(&amqp.Delivery{MessageId: label, Body: []byte(body)}, "orders").ID
	}
	for _, c := range []struct {
		what, one, other string
		same             bool
	}{
		{"one event", id("", event), id("", event), true},
		{"one label and body", id("m", "a"), id("m", "a"), true},
		{"one label", id("m", "a"), id("m", "b"), false},
		{"one body", id("", "a"), id("", "a"), false},
	} {
		if (c.one == c.other) != c.same {
			t.Errorf("%s gave %s and %s", c.what, c.one, c.other)
		}
	}
}

func TestRetryQueueAtMostDoublesADelay(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delay := time.Duration(rapid.Int64Range(1, int64(maxRetryDelay)).Draw(t, "delay"))
		if span := retrySpan(delay); span < delay || span > max(2*delay, minRetrySpan) {
			t.Fatalf("%v waits with delays of up to %v", delay, span)
		}
	})
}
