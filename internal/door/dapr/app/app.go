// Package app talks to a Dapr application: over HTTP, over gRPC, or down a
// stream that the application opened. It makes single attempts, and leaves what
// follows a failure to its caller.
package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/envelope"
	"example.com/tribus/internal/door/dapr/resource"
)

// TokenHeader carries the API tokens, in both directions.
const TokenHeader = "dapr-api-token"

const (
	dialTimeout = 5 * time.Second
	// maxAnswerBytes leaves room for an app that echoes the largest event.
	maxAnswerBytes = 32 << 20
)

// A delivery's error wraps one of these, unless it is a plain failure.
var (
	// ErrDropped is the app's wish not to see the message again.
	ErrDropped = errors.New("the app dropped the message")
	// ErrUnwanted is like ErrDropped, but Dapr makes no dead letter of it.
	ErrUnwanted = errors.New("the app has no handler for the message")
	// ErrUnreachable is a failure before the app could have seen the message.
	ErrUnreachable = errors.New("the app is not reachable")
	// ErrInterrupted is a stream's end before the app has answered.
	ErrInterrupted = errors.New("the stream ended before the app answered")
)

// An Event is a message that is ready for the app.
type Event struct {
	*binder.Delivery
	Pubsub, Topic, Path string
	// CloudEvent is a JSON object in UTF-8.
	CloudEvent []byte
	// Raw is set if the subscription asks for the message's bytes as they are.
	Raw   bool
	Trace envelope.Trace
}

// A Receiver takes events.
type Receiver interface {
	// Deliver returns nil if the app took e. It waits for as long as ctx lets it.
	Deliver(ctx context.Context, e *Event) error
}

// A Client calls an app that listens on a port.
type Client interface {
	Receiver
	// DeliverBulk delivers events of one topic and path in one call, and sets
	// each outcome to what Deliver would return.
	DeliverBulk(ctx context.Context, events []*Event, outcomes []error)
	// Subscriptions asks the app for its programmatic subscriptions.
	Subscriptions(ctx context.Context) ([]resource.Subscription, error)
	// Connect returns nil if the app accepts connections.
	Connect(ctx context.Context) error
	// CheckHealth returns nil if the app says it is well. Only HTTP has a path.
	CheckHealth(ctx context.Context, path string) error
	// Close lets go of the connections, once no call is running.
	Close()
}

// NewClient returns a client for one of daprd's values of --app-protocol.
func NewClient(protocol, address, token string) (Client, error) {
	token = escapeValue(token)
	switch protocol {
	case "http":
		return &httpClient{transport: &http1{address: address}, token: token}, nil
	case "https":
		return &httpClient{transport: &http1{address: address, tls: anyCertificate()}, token: token}, nil
	case "h2c":
		return &httpClient{transport: newH2C(address), token: token}, nil
	case "grpc":
		return newGRPCClient(address, token, nil)
	case "grpcs":
		return newGRPCClient(address, token, anyCertificate())
	}
	return nil, fmt.Errorf("app protocol %q is not http, https, h2c, grpc or grpcs", protocol)
}

// anyCertificate follows daprd, which has no way to be told whom to trust.
func anyCertificate() *tls.Config {
	return &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS12}
}

func dial(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, unreachable(err)
	}
	return conn, nil
}

func checkPort(ctx context.Context, address string) error {
	conn, err := dial(ctx, address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func unreachable(err error) error { return fmt.Errorf("%w: %w", ErrUnreachable, err) }
