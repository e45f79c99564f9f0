package stream_test

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/stream"
)

func TestImportLinksNoBrokerOrClient(t *testing.T) {
	linked, err := exec.Command("go", "list", "-deps", "-f", "{{if .Module}}{{.ImportPath}} {{.Module.Path}}{{end}}", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	allowed := map[string]bool{
		"example.com/tribus/stream": true, "example.com/tribus/binder": true, "example.com/tribus/internal/yamlfile": true,
		"go.yaml.in/yaml/v3": true, "go.opentelemetry.io/otel": true, "go.opentelemetry.io/otel/trace": true, "github.com/cespare/xxhash/v2": true,
	}
	for line := range strings.Lines(string(linked)) {
		if pkg, module, _ := strings.Cut(strings.TrimSpace(line), " "); !allowed[pkg] && !allowed[module] {
			t.Errorf("stream links %s", pkg)
		}
	}
}

// A plainBinder is one that carries only bodies.
type plainBinder struct{ binder.Binder }

func (plainBinder) Capabilities() binder.Capabilities { return 0 }

func TestWhatTheBrokerLacksIsRefusedByName(t *testing.T) {
	withRig(t, func(r *rig) {
		r.publish(binder.Message{Body: []byte("waiting")})
		r.binder = plainBinder{r.binder}
		in := newInbox[string]()
		_, err := r.tryStart(`
producers:
  later: {destination: a}
  payments: {destination: a, group: g}
consumers:
  fine: {destination: orders, group: g}
  inOrder: {destination: a, group: g, ordered: true}
  picky: {destination: a, group: g, tags: [vip]}
`,
			stream.Consumer("fine", in.accept), stream.Consumer("inOrder", in.accept), stream.Consumer("picky", in.accept),
			stream.NewProducer[string]("later", stream.Ordered, stream.Delayed),
			stream.NewProducer[string]("payments").WithCheckBack(func(context.Context, string) (bool, error) { return true, nil }))
		const lacks = ": unsupported operation: this binder lacks "
		expectError(r, err, `producer "later"`+lacks+"order, delay", `producer "payments"`+lacks+"transactions",
			`consumer "inOrder"`+lacks+"order", `consumer "picky"`+lacks+"headers")
		expectEqual(r, errors.Is(err, errors.ErrUnsupported), true)
		in.expectNone(r)
	})
}

func TestMistakesInTheCodeAreRefusedAtStart(t *testing.T) {
	handle := newInbox[Order]().accept
	const yaml = `
producers:
  orders: {destination: a}
  grouped: {destination: a, group: g}
  xml: {destination: a, contentType: application/xml}
consumers:
  billing: {destination: a, group: g}
  text: {destination: a, group: g, contentType: text/plain}
`
	for want, parts := range map[string][]stream.Part{
		`consumer "biling": it is not among the configuration's consumers (billing, text)`: {stream.Consumer("biling", handle)},
		`producer "billing": it is not among`:                                              {stream.Function("billing", func(context.Context, int) (int, error) { return 0, nil })},
		`consumer "billing": the app has two`:                                              {stream.Consumer("billing", handle), stream.Consumer("billing", handle)},
		`no codec for the content type "application/xml"`:                                  {stream.NewProducer[Order]("xml")},
		"MarshalText and UnmarshalText, and not stream_test.Order":                         {stream.Consumer("text", handle)},
		"the producer has no check-back":                                                   {stream.NewProducer[Order]("grouped")},
		`producer "orders": group is missing`:                                              {stream.NewProducer[int]("orders").WithCheckBack(func(context.Context, int) (bool, error) { return true, nil })},
	} {
		withRig(t, func(r *rig) {
			_, err := r.tryStart(yaml, parts...)
			expectError(r, err, want)
		})
	}
}

func TestBinderIsOpenedByItsType(t *testing.T) {
	for kind, want := range map[string]string{
		"":                 "binder.type is missing",
		"pubsub.kafka":     `there is no binder for pubsub.kafka in this program, which has pubsub.in-memory: import its package`,
		"pubsub.in-memory": `producer "later": pubsub.in-memory: unsupported operation: this binder lacks delay`,
	} {
		config := stream.Config{Binder: stream.BinderConfig{Type: kind}, Producers: map[string]stream.ProducerConfig{"later": {Destination: "a"}}}
		expectError(t, stream.Run(t.Context(), config, stream.NewProducer[int]("later", stream.Delayed)), want)
	}
}

func TestProducerBelongsToOneAppAtATime(t *testing.T) {
	withRig(t, func(r *rig) {
		orders := stream.NewProducer[int]("orders")
		expectEqual(r, errors.Is(orders.Send(r.Context(), 1), stream.ErrNotRunning), true)
		first := r.start(bindings(""), orders)
		_, err := r.tryStart(bindings(""), orders)
		expectError(r, err, "part of another app")
		r.must(orders.Send(r.Context(), 2))
		r.must(first.Close())
		expectEqual(r, errors.Is(orders.Send(r.Context(), 3), stream.ErrNotRunning), true)

		in := newInbox[int]()
		r.start(bindings(""), orders, stream.Consumer("billing", in.accept))
		r.must(orders.Send(r.Context(), 4))
		expectEqual(r, in.next(r).value, 2)
		expectEqual(r, in.next(r).value, 4)
	})
}

const relay = `
producers:
  relay: {destination: relayed}
consumers:
  relay: {destination: orders, group: relay, deadLetter: dead, maxAttempts: 1}
  end: {destination: relayed, group: end}
  dead: {destination: dead, group: postmortem}
`

func slowRelay(takes time.Duration) stream.Part {
	return stream.Function("relay", func(ctx context.Context, text string) (string, error) {
		select {
		case <-time.After(takes):
			return text, nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	})
}

func TestDrainLetsHandlersFinishAndSend(t *testing.T) {
	withRig(t, func(r *rig) {
		r.publish(binder.Message{Body: []byte("first")})
		r.publish(binder.Message{Body: []byte("second")})
		app := r.start(relay, slowRelay(15*time.Second))
		synctest.Wait()
		r.must(app.Close())

		in := newInbox[string]()
		r.start(relay, stream.Consumer("end", in.accept))
		expectEqual(r, in.next(r).value, "first")
		in.expectNone(r)
		r.start(relay, slowRelay(0))
		expectEqual(r, in.next(r).value, "second")
		in.expectNone(r)
	})
}

func TestHandlerThatOutlastsTheDrainLosesNothing(t *testing.T) {
	withRig(t, func(r *rig) {
		r.publish(binder.Message{Body: []byte("slow")})
		app := r.start(relay+"drainTimeout: 3s", slowRelay(time.Hour))
		synctest.Wait()
		stopped := time.Now()
		expectError(r, app.Close(), "drainTimeout of 3s")
		expectEqual(r, time.Since(stopped), 3*time.Second)

		in, dead := newInbox[string](), newInbox[string]()
		r.start(relay, slowRelay(0), stream.Consumer("end", in.accept), stream.Consumer("dead", dead.accept))
		expectEqual(r, in.next(r).value, "slow")
		dead.expectNone(r)
	})
}
