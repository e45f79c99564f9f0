//go:build !race

package jetstream_test

import (
	"fmt"
	"testing"

	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/router"
)

// publisher returns a function that publishes what one read might hold, and waits for its acks.
// The stream keeps nothing, since the simulated disk allocates.
func (f *fixture) publisher(header string, messages int) func() {
	f.create(js.StreamConfig{Name: "s", Storage: js.MemoryStorage, Retention: js.InterestPolicy})
	p := f.router.NewPublisher()
	m := &router.Message{Subject: []byte("s"), Reply: []byte("_INBOX.nobody"), Header: []byte(header), Body: make([]byte, 128)}
	return func() {
		for range messages {
			p.Publish(m)
		}
		p.Flush()
		f.broker.Sync()
	}
}

func TestPublishAllocatesNothingPerMessage(t *testing.T) {
	const messages = 1000
	for _, header := range []string{"", "NATS/1.0\r\nTrace: abc\r\nNats-Expected-Stream: s\r\n\r\n"} {
		if allocations := testing.AllocsPerRun(50, start(t).publisher(header, messages)); allocations > messages/10 {
			t.Errorf("%v allocations for %d publishes with the header %q", allocations, messages, header)
		}
	}
}

func TestFastBatchAllocatesNothingPerMessage(t *testing.T) {
	const messages = 1000
	f := start(t)
	f.create(js.StreamConfig{Name: "s", Storage: js.MemoryStorage, Retention: js.InterestPolicy, AllowBatchPublish: true})
	batch := make([]router.Message, messages)
	for i := range batch {
		operation := min(i, 1) + (i+1)/messages
		batch[i] = router.Message{Subject: []byte("s"), Reply: fmt.Appendf(nil, "_INBOX.b.5.fail.%d.%d.$FI", i+1, operation)}
	}
	p := f.router.NewPublisher()
	allocations := testing.AllocsPerRun(49, func() {
		for i := range batch {
			p.Publish(&batch[i])
		}
		p.Flush()
		f.broker.Sync()
	})
	if allocations > messages/10 {
		t.Errorf("%v allocations for a fast batch of %d", allocations, messages)
	}
	equal(t, f.state("s").LastSeq, 50*messages)
}
