package jetstream

import js "github.com/nats-io/nats.go/jetstream"

// API returns the binder's own connection to JetStream, for work on whole streams.
// It is closed with the binder.
func (b *Binder) API() js.JetStream { return b.api }
