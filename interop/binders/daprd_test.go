//go:build interop

package binders

import (
	"encoding/json"
	"flag"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"example.com/tribus/internal/binarytest"
)

var daprdPath = flag.String("daprd", "", "the path of a real daprd, for the tests that need one")

func TestDaprd(t *testing.T) {
	if *daprdPath == "" {
		t.Skip(`needs a real daprd: run "make daprd DAPRD=PATH"`)
	}
	for name, start := range map[string]func(*testing.T) broker{
		"Redis": redisBroker,
		"Kafka": func(t *testing.T) broker { return startKafka(t).with("initialOffset", "oldest") },
	} {
		t.Run(name, func(t *testing.T) {
			b := start(t)
			t.Run("Exchange", func(t *testing.T) { sidecarsExchange(t, b) })
			t.Run("ShareAGroup", func(t *testing.T) { sidecarsShareAGroup(t, b) })
		})
	}
	t.Run("RabbitMQ", func(t *testing.T) { sidecarsJoinEachOthersQueues(t, startRabbitMQ(t).broker) })
}

func sidecarsJoinEachOthersQueues(t *testing.T, b broker) {
	startDaprApp(t, b, tribusSidecar, "shop", "ours").stop()
	publisher := startDaprApp(t, b, tribusSidecar, "till", "unused")
	publisher.publish("ours", 0, "", "{}")
	startDaprApp(t, b.with("deletedWhenUnused", "false"), daprd, "shop", "ours").event(0)

	old := startDaprApp(t, b, daprd, "shop", "theirs")
	old.sidecar.Await(&old.sidecar.Stdout, "dapr initialized")
	moved := startDaprApp(t, b, tribusSidecar, "shop", "theirs")
	moved.sidecar.Await(&moved.sidecar.Stdout, "was made with deletedWhenUnused")
	old.stop()
	publisher.publish("theirs", 1, "", "{}")
	moved.event(1)
}

// The default name resolver would use multicast.
const loopbackConfiguration = `apiVersion: dapr.io/v1alpha1
kind: Configuration
metadata: {name: loopback}
spec: {nameResolution: {component: nameformat, configuration: {format: "127.0.0.1:1/{appid}"}}}
`

func daprd(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(*daprdPath, append(args, "--enable-metrics=false", "--config", writeFile(t, t.TempDir(), "config.yaml", loopbackConfiguration),
		"--dapr-internal-grpc-listen-address", "127.0.0.1", "--dapr-internal-grpc-port", freePort(t))...)
	cmd.Env = []string{"DAPR_HOST_IP=127.0.0.1"}
	return cmd
}

// sidecarsExchange has each of two apps get what both publish.
func sidecarsExchange(t *testing.T, b broker) {
	const keys, body = 16, `{"total":12.50,"note":"blå"}`
	sources := []string{"old", "new"}
	apps := []*daprApp{startDaprApp(t, b, daprd, sources[0], "news"), startDaprApp(t, b, tribusSidecar, sources[1], "news")}
	for key := range keys {
		partitions := make(map[string]bool)
		for from, publisher := range apps {
			id, name := 2*key+from, "customer-"+strconv.Itoa(key*key*7)
			publisher.publish("news", id, "&metadata.colour=blue&metadata.partitionKey="+name, body)
			for to, subscriber := range apps {
				e := subscriber.event(id)
				var data struct {
					Total float64
					Note  string
				}
				must(t, json.Unmarshal(e.Data, &data))
				got := fmt.Sprintln(e.Source, e.DataContentType, data, e.header["Content-Type"], e.header["Colour"], e.header["Partitionkey"])
				if want := sources[from] + " application/json {12.5 blå} [application/cloudevents+json] [blue] [" + name + "]\n"; got != want {
					t.Errorf("%s got %swant %s", sources[to], got, want)
				}
				partitions[e.header.Get("__partition")] = true
			}
		}
		if len(partitions) != 1 {
			t.Errorf("one key is in the partitions %v", partitions)
		}
	}
}

// sidecarsShareAGroup moves an app from daprd to Tribus and back, an instance at a time.
func sidecarsShareAGroup(t *testing.T, b broker) {
	const batch = 50
	publisher, sent := startDaprApp(t, b, tribusSidecar, "till", "unused"), 0
	var instances []*daprApp
	join := func(sidecar func(*testing.T, ...string) *exec.Cmd) *daprApp {
		instances = append(instances, startDaprApp(t, b, sidecar, "shop", "orders"))
		return instances[len(instances)-1]
	}
	deliveries := func(n int) (count int) {
		for _, instance := range instances {
			count += instance.count(strconv.Itoa(n))
		}
		return count
	}
	// send publishes a batch, and reports whether each of the given instances got some.
	send := func(to ...*daprApp) bool {
		first := sent
		for ; sent < first+batch; sent++ {
			publisher.publish("orders", sent, "", "{}")
		}
		reached := make(map[*daprApp]bool)
		for n := first; n < sent; n++ {
			binarytest.Eventually(t, fmt.Sprintf("event %d arrives", n), func() bool { return deliveries(n) > 0 })
			for _, instance := range to {
				if instance.count(strconv.Itoa(n)) > 0 {
					reached[instance] = true
				}
			}
		}
		return len(reached) == len(to)
	}

	old := join(daprd)
	send()
	moved := join(tribusSidecar)
	binarytest.Eventually(t, "the two share the events", func() bool { return send(old, moved) })
	old.stop()
	send()
	moved.stop()
	back := join(daprd)
	if !send(back) {
		t.Error("daprd did not take over")
	}
	for n := range sent {
		if count := deliveries(n); count != 1 {
			t.Errorf("event %d of %d came %d times", n, sent, count)
		}
	}
}
