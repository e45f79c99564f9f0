//go:build !race

package jetstream_test

import (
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
