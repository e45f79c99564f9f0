package server

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/store/disk/simdisk"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connectWith(t *testing.T, settings config.JetStream) (*natsgo.Conn, context.Context) {
	c := freePortsConfig(t)
	c.JetStream = settings
	s := start(t, c, simdisk.New())
	nc := must(natsgo.Connect(s.endpoints.address(EndpointNATS).String(), natsgo.Timeout(time.Minute)))
	t.Cleanup(nc.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return nc, ctx
}

func TestJetStreamCanBeTurnedOff(t *testing.T) {
	nc, ctx := connectWith(t, config.JetStream{})
	offered, _ := nc.ConnectedServerJetStream()
	if _, err := must(js.New(nc)).AccountInfo(ctx); offered || !errors.Is(err, js.ErrJetStreamNotEnabled) {
		t.Errorf("JetStream is offered: %t, and answers %v", offered, err)
	}
}

func TestJetStreamAnswersToItsDomain(t *testing.T) {
	nc, ctx := connectWith(t, config.JetStream{Enabled: true, Domain: "hub"})
	advisories := must(nc.SubscribeSync("$JS.EVENT.ADVISORY.STREAM.CREATED.*"))
	hub := must(js.NewWithDomain(nc, "hub"))
	stream := must(hub.CreateStream(ctx, js.StreamConfig{Name: "s"}))
	for where, domain := range map[string]string{
		"INFO":         nc.ConnectedDomain(),
		"account info": must(must(js.New(nc)).AccountInfo(ctx)).Domain,
		"stream info":  stream.CachedInfo().Domain,
		"an ack":       must(hub.Publish(ctx, "s", nil)).Domain,
	} {
		if domain != "hub" {
			t.Errorf("%s names the domain %q", where, domain)
		}
	}
	if body := string(must(advisories.NextMsgWithContext(ctx)).Data); !strings.Contains(body, `"domain":"hub"`) {
		t.Errorf("the advisory is %s", body)
	}

	bucket := must(hub.CreateKeyValue(ctx, js.KeyValueConfig{Bucket: "b"}))
	must(bucket.PutString(ctx, "key", "value"))
	if got := string(must(bucket.Get(ctx, "key")).Value()); got != "value" {
		t.Errorf("the key holds %q", got)
	}
	if _, err := must(js.NewWithDomain(nc, "other")).AccountInfo(ctx); !errors.Is(err, js.ErrJetStreamNotEnabled) {
		t.Errorf("another domain answers %v", err)
	}
}

func TestServerLimitsMaxAckPending(t *testing.T) {
	nc, ctx := connectWith(t, config.JetStream{Enabled: true, MaxAckPending: 7})
	stream := must(must(js.New(nc)).CreateStream(ctx, js.StreamConfig{Name: "s"}))
	if got := must(stream.CreateConsumer(ctx, js.ConsumerConfig{})).CachedInfo().Config.MaxAckPending; got != 7 {
		t.Errorf("the default is %d", got)
	}
	_, err := stream.CreateConsumer(ctx, js.ConsumerConfig{MaxAckPending: 8})
	if refusal, ok := errors.AsType[*js.APIError](err); !ok || refusal.ErrorCode != 10121 {
		t.Errorf("a consumer over the limit got %v", err)
	}
}
