package server

import (
	"bytes"
	"compress/zlib"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connectNATS(t *testing.T, s *Server) *natsgo.Conn {
	nc := got(natsgo.Connect(s.endpoints.address(EndpointNATS).String()))
	t.Cleanup(nc.Close)
	return nc
}

func TestOtherDoorsCannotWriteToAMirror(t *testing.T) {
	s := start(t, freePortsConfig(t), simdisk.New())
	js := got(connectNATS(t, s).JetStream())
	got(js.AddStream(&natsgo.StreamConfig{Name: "origin"}))
	got(js.AddStream(&natsgo.StreamConfig{Name: "copy", Mirror: &natsgo.StreamSource{Name: "origin"}}))
	_, err := got(admin.NewClient(s.adminAddress())).Publish(t.Context(), "copy", nil, []byte("foreign"))
	if err == nil || !strings.Contains(err.Error(), "mirror") {
		t.Errorf("publishing to a mirror: %v", err)
	}
}

func TestCoreSubscribersHearOtherDoorsInOrderWithoutJetStream(t *testing.T) {
	c := freePortsConfig(t)
	c.JetStream.Enabled = false
	s := start(t, c, simdisk.New())
	nc := connectNATS(t, s)
	orders := got(nc.SubscribeSync("orders"))
	got(nc.RTT())

	topic, batch := got(s.broker.EnsureTopic("orders", 0)), s.broker.NewBatch()
	bodies := []string{"a", strings.Repeat("b", 500_000), "c", "dd", "e"}
	for _, body := range bodies {
		m := message.Message{Subject: []byte("orders"), Dialect: message.RocketMQ, Body: []byte(body)}
		var attributes message.RocketMQAttributes
		if len(body) > 1 {
			var compressed bytes.Buffer
			w := zlib.NewWriter(&compressed)
			got(w.Write(m.Body))
			w.Close()
			m.Body, attributes.SysFlag = compressed.Bytes(), 1
		}
		m.Header = message.AppendRocketMQHeader(nil, attributes, nil)
		batch.Append(topic, broker.AnyQueue, &m)
	}
	if err := batch.Commit(); err != nil {
		t.Fatal(err)
	}
	for _, want := range bodies {
		if m := got(orders.NextMsg(time.Minute)); string(m.Data) != want {
			t.Fatalf("got %.10q, want %.10q", m.Data, want)
		}
	}
}
