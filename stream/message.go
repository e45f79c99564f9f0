package stream

import (
	"context"
	"fmt"
	"runtime/debug"

	"example.com/tribus/binder"
)

// A Message is what a value arrived in. Its Body and Headers are valid until the
// handler returns.
type Message struct{ binder.Delivery }

// Header returns the value of a header, or "".
func (m *Message) Header(name string) string { return header(&m.Message, name) }

// Tag returns the message's tag, or "".
func (m *Message) Tag() string { return m.Header(tagHeader) }

func header(m *binder.Message, name string) string {
	for _, h := range m.Headers {
		if h.Name == name {
			return h.Value
		}
	}
	return ""
}

type messageKey struct{}

// A messageContext is [context.WithValue] and its message in one allocation.
type messageContext struct {
	context.Context
	message Message
}

func (c *messageContext) Value(key any) any {
	if key == (messageKey{}) {
		return &c.message
	}
	return c.Context.Value(key)
}

// String keeps the message out of a log that prints its context.
func (c *messageContext) String() string { return fmt.Sprint(c.Context) + ".WithMessage" }

// Received returns the message that a handler or check-back was given ctx for. For any
// other context it returns an empty one, so that a test can call a handler directly.
func Received(ctx context.Context) *Message {
	if m, ok := ctx.Value(messageKey{}).(*Message); ok {
		return m
	}
	return new(Message)
}

// A Handler is a consumer as [Middleware] sees it, before the body is converted.
type Handler func(ctx context.Context, m *Message) error

// Middleware wraps a handler, for work such as logging, metrics and spans.
type Middleware func(next Handler) Handler

// Use puts middleware around every consumer and function. The first is outermost.
func Use(middleware ...Middleware) Part {
	return partFunc(func(a *App) { a.middleware = append(a.middleware, middleware...) })
}

// receive runs the application's code on a delivery. A panic is an error, so that one
// bad message cannot end the process again and again.
func receive(ctx context.Context, d *binder.Delivery, handle Handler) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	received := &messageContext{message: Message{*d}}
	m := &received.message
	if m.ContentType == "" {
		m.ContentType = m.Header(springContentType)
	}
	if err := unwrapCloudEvent(&m.Message); err != nil {
		return Permanent(err)
	}
	received.Context = extractTrace(ctx, &m.Message)
	return handle(received, m)
}
