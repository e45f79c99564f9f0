package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/tribus/binder"
	"example.com/tribus/binder/remote"
	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/binarytest"
)

func TestSidecarsFailOver(t *testing.T) {
	t.Parallel()
	var delivered sync.Map
	app := func() []string {
		return startDaprApp(t, func(event []byte) {
			in := newInbox("app")
			in.add(event)
			delivered.Store(<-in.texts, nil)
		})
	}
	// One instance of the app has a node for its sidecar, which starts before there is a cluster.
	c := binarytest.NewCluster(t, 3)
	c.Nodes[0].Args = app()
	c.Start()
	addresses := c.Addresses("admin")
	listing := startSidecar(t, sidecarCommand(t, group, append(app(), "--broker", "127.0.0.1:0,"+strings.Join(addresses, ","))...))
	learning := startSidecar(t, sidecarCommand(t, "shop", "--broker", addresses[0]))
	learning.Await(&learning.Stdout, addresses[1]+","+addresses[2])

	deliver := func(text string) {
		t.Helper()
		for name, sidecar := range map[string]*server{"listing": listing, "learning": learning} {
			body := text + " through " + name
			binarytest.Eventually(t, body+" is published", func() bool {
				status, _ := sidecar.call("dapr-http", "POST", "/v1.0/publish/pubsub/"+topic, body)
				return status == http.StatusNoContent
			})
			binarytest.Eventually(t, body+" is delivered", func() bool { _, ok := delivered.Load(body); return ok })
		}
	}
	deliver("at first")
	c.Nodes[0].Stop()
	deliver("after a stop")

	c.Nodes[1].Kill()
	learning.expectPublish("pubsub", topic, "without a majority", http.StatusInternalServerError)
	c.Nodes[0].Start()
	deliver("with a majority again")
}

func TestACheckBackReachesAProducerOnAnyNode(t *testing.T) {
	t.Parallel()
	c := binarytest.StartCluster(t, 3)
	first := operate(t, c.Nodes[0])
	first.report("drain n1")
	b := remote.New(c.Nodes[0].Addresses["admin"], nil)
	defer b.Close(t.Context())
	p, err := b.BindTransactions(t.Context(), binder.TransactionConfig{Destination: topic, Group: group},
		func(context.Context, *binder.Delivery) binder.Verdict { return binder.Commit })
	must(t, err)
	must(t, p.PublishIf(t.Context(), &binder.Message{Body: []byte("undecided")}, func(context.Context) binder.Verdict { return binder.Unknown }))
	binarytest.Eventually(t, "the check-back commits the message", func() bool {
		topics, err := first.client().Topics(t.Context())
		must(t, err)
		return slices.ContainsFunc(topics, func(s admin.TopicStatus) bool { return s.Name == topic && s.Messages == 1 })
	})
}
