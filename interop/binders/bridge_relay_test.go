//go:build interop

package binders

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"example.com/tribus"
	"example.com/tribus/binder"
	"example.com/tribus/internal/binarytest"
)

func componentFile(t *testing.T, b broker) string {
	var entries []map[string]string
	for name, value := range b.Metadata {
		entries = append(entries, map[string]string{"name": name, "value": value})
	}
	text, err := json.Marshal(map[string]any{
		"apiVersion": "dapr.io/v1alpha1", "kind": "Component", "metadata": map[string]string{"name": "broker"},
		"spec": map[string]any{"type": b.Type, "version": "v1", "metadata": entries},
	})
	must(t, err)
	path := filepath.Join(t.TempDir(), "broker.yaml")
	must(t, os.WriteFile(path, text, 0o600))
	return path
}

// bridgeGoesThereAndBack copies a topic from one Tribus to the broker and on to another,
// and kills the second bridge on the way.
func bridgeGoesThereAndBack(t *testing.T, c corner) {
	const count, keys = 400, 5
	topic, component := c.prefix+"orders", componentFile(t, c.broker)
	first, last := tribus.StartTest(t), tribus.StartTest(t)
	hasHeaders := c.Connect().Capabilities().Has(binder.Headers)
	follow := func(name, from, to string, more ...string) *binarytest.Process {
		p := binarytest.Spawn(t, binarytest.Command(t, append([]string{"bridge", "--follow", "--json", "--name", c.prefix + name, "--from", from, "--to", to, topic}, more...)...))
		p.Await(&p.Stdout, topic)
		return p
	}
	back := func() *binarytest.Process { return follow("back", component, "tribus://"+last.Addr(tribus.Admin)) }

	var mu sync.Mutex
	var next [keys]int // how many of each key have arrived
	colour, arrived := binder.Header{Name: "colour", Value: "red"}, newTally()
	_, err := last.Binder().BindConsumer(t.Context(), binder.ConsumerConfig{Destination: topic, Group: "g"}, func(_ context.Context, d *binder.Delivery) error {
		mu.Lock()
		defer mu.Unlock()
		n, _ := strconv.Atoi(string(d.Body))
		if hasHeaders && (d.Key != fmt.Sprint("k", n%keys) || !slices.Contains(d.Headers, colour)) {
			t.Errorf("message %d has the key %q and the headers %q", n, d.Key, d.Headers)
		}
		if n/keys > next[n%keys] {
			t.Errorf("message %d overtook another of its key", n)
		}
		next[n%keys] = max(next[n%keys], n/keys+1)
		arrived.add(string(d.Body))
		return nil
	})
	must(t, err)
	killed := back()

	messages := numbers(0, count)
	for n := range messages {
		messages[n].Key, messages[n].Headers = fmt.Sprint("k", n%keys), []binder.Header{colour}
	}
	producer, err := first.Binder().BindProducer(t.Context(), binder.ProducerConfig{Destination: topic})
	must(t, err)
	there := follow("there", "tribus://"+first.Addr(tribus.Admin), component, "--drop-headers="+strconv.FormatBool(!hasHeaders))
	must(t, errors.Join(producer.PublishAll(t.Context(), messages)...))
	arrived.await(t, 0, count/10)
	killed.Kill()
	resumed := back()
	arrived.await(t, 0, count)
	there.Kill()
	resumed.Kill()
}
