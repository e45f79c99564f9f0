//go:build interop

package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	_ "example.com/tribus/binder/remote"
	"example.com/tribus/stream"
)

const shopBindings = `
binder:
  type: pubsub.tribus
  metadata: {address: %q}
producers:
  emails:    {destination: emails}
  parcels:   {destination: parcels}
  reminders: {destination: reminders}
  payments:  {destination: payments, group: go-ledgers}
consumers:
  emails:    {destination: emails, group: go}
  parcels:   {destination: parcels, group: go, ordered: true, concurrency: 8}
  reminders: {destination: reminders, group: go}
  payments:  {destination: payments, group: go}
`

// A diary is what a stream application's consumers have handled, by topic.
type diary struct {
	mu    sync.Mutex
	texts map[string][]string
}

func (d *diary) consumer(name string) stream.Part {
	return stream.Consumer(name, func(ctx context.Context, text string) error {
		m := stream.Received(ctx)
		if m.ContentType != "text/plain" {
			return fmt.Errorf("the content type is %q", m.ContentType)
		}
		text = strings.Trim(text, `"`) // Spring's RocketMQ binder writes even text as JSON.
		// Without order, the later steps would overtake this one.
		if text == "java0 0" && m.Attempt == 1 {
			return errors.New("not yet")
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.texts[name] = append(d.texts[name], text)
		return nil
	})
}

func (d *diary) read(name string) []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.texts[name])
}

// Each side sends every kind of message, and each must get the other's as well as its own.
func TestStreamAndSpringShareTopics(t *testing.T) {
	if *upstream {
		t.Skip("it uses Tribus's own binder")
	}
	t.Parallel()
	s := serve(t, t.TempDir())
	config, err := stream.Parse("shop.yaml", fmt.Appendf(nil, shopBindings, s.tribus.Addresses["admin"]))
	must(t, err)
	d := &diary{texts: make(map[string][]string)}
	emails, parcels, reminders := stream.NewProducer[string]("emails"), stream.NewProducer[string]("parcels", stream.Ordered), stream.NewProducer[string]("reminders", stream.Delayed)
	payments := stream.NewProducer[string]("payments").WithCheckBack(func(_ context.Context, id string) (bool, error) { return id == "go-unsure", nil })
	app, err := stream.Start(t.Context(), config, emails, parcels, reminders, payments,
		d.consumer("emails"), d.consumer("parcels"), d.consumer("reminders"), d.consumer("payments"))
	must(t, err)
	defer app.Close()

	// These wait for their check-backs while the shop starts.
	failure := errors.New("the database did not answer")
	for id, outcome := range map[string]error{"go-refused": failure, "go-unsure": failure, "go-small": nil} {
		if err := payments.Send(t.Context(), id, stream.Transaction(func(context.Context) error { return outcome })); !errors.Is(err, outcome) {
			t.Fatal(err)
		}
	}
	shop := openShop(t, s)

	due := time.Now().Add(time.Second)
	must(t, reminders.Send(t.Context(), "coffee", stream.At(due)))
	shop.await(t, "reminded", "coffee")
	if early := time.Until(due); early > 0 {
		t.Errorf("the reminder came %v early", early)
	}
	must(t, shop.post("/reminders?text=tea&level=1"))
	must(t, emails.Send(t.Context(), "gopher@example.com"))
	must(t, shop.post("/emails?to=duke@example.com"))
	must(t, shop.post("/payments?id=java-refused&cents=0"))
	must(t, shop.post("/payments?id=java-large&cents=500000"))
	var steps []string
	for i := range 40 {
		fromGo := fmt.Sprintf("go%d %d", i%4, i/4)
		must(t, parcels.Send(t.Context(), fromGo, stream.Key(fmt.Sprint("go", i%4))))
		must(t, shop.post("/parcels?id=java%d&step=%d", i%4, i/4))
		steps = append(steps, fromGo, fmt.Sprintf("java%d %d", i%4, i/4))
	}

	for _, c := range []struct {
		topic, verb string
		texts       []string
	}{
		{"emails", "mailed", []string{"gopher@example.com", "duke@example.com"}},
		{"reminders", "reminded", []string{"coffee", "tea"}},
		{"parcels", "tracked", steps},
		{"payments", "paid", []string{"go-small", "go-unsure", "java-large"}},
	} {
		shop.await(t, c.verb, c.texts...)
		eventually(t, "the stream application has all the "+c.topic, func() bool {
			handled := d.read(c.topic)
			return !slices.ContainsFunc(c.texts, func(text string) bool { return !slices.Contains(handled, text) })
		})
		for _, text := range slices.Concat(shop.logged(c.verb), d.read(c.topic)) {
			if !slices.Contains(c.texts, text) {
				t.Errorf("%q was delivered from %s", text, c.topic)
			}
		}
	}
	shop.expectInOrder(t)
	expectStepsInOrder(t, d.read("parcels"))
}
