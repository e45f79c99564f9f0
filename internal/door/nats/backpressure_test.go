package nats_test

import (
	"io"
	"testing"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/router"
)

// A service sends far more than the subscriber's limit, and heeds only Congested.
func TestServiceIsHeldBackByAnotherNodesSubscriber(t *testing.T) {
	a, b, _ := startCluster(t, nats.Options{WriteDeadline: patience})
	subscriber := b.quiet("SUB x 1\r\n")
	check(t, b.router.Sync(t.Context(), "a"))

	const total, frameBytes = 2000, len("MSG x 1 65536\r\n") + 65536 + len("\r\n")
	m, out, sent := &router.Message{Subject: []byte("x"), Body: make([]byte, 65536)}, a.router.NewPublisher(), 0
	sendWhileRoom := func() {
		for ; sent < total && !out.Congested(m.Subject); sent++ {
			out.Send(m)
		}
		out.Flush()
	}
	// The subscriber reads nothing until the sender is held back with the link empty.
	for before := -1; before != sent; {
		before = sent
		check(t, a.router.Sync(t.Context(), "b"))
		sendWhileRoom()
	}
	if sent == total {
		t.Fatal("the sender was never held back")
	}

	read := make(chan error, 1)
	go func() {
		_, err := io.CopyN(io.Discard, subscriber.reader, int64(total*frameBytes))
		read <- err
	}()
	for room := make(chan struct{}, 2); sent < total; sendWhileRoom() {
		stop := a.router.NotifyRoom(m.Subject, func() { room <- struct{}{} })
		receive(t, room)
		stop()
	}
	check(t, receive(t, read))
}
