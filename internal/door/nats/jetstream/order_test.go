package jetstream_test

import (
	"fmt"
	"testing"

	natsgo "github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
)

func TestPublishesFollowTheCommitBeforeThem(t *testing.T) {
	f := start(t)
	f.create(js.StreamConfig{Name: "s", AllowAtomicPublish: true})
	for i := 1; i < 60; i += 2 {
		header := natsgo.Header{"Nats-Batch-Id": {"b"}, "Nats-Batch-Sequence": {"1"}, "Nats-Batch-Commit": {"1"}}
		check(t, f.nc.PublishMsg(&natsgo.Msg{Subject: "s", Header: header, Data: fmt.Append(nil, i)}))
		f.fill("s", i+1, i+1)
	}
	f.expectCounting("s", 60)
}
