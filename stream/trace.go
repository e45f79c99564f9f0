package stream

import (
	"context"

	"go.opentelemetry.io/otel/propagation"

	"example.com/tribus/binder"
)

// The W3C headers need no OpenTelemetry SDK. Without one, a trace passes through unchanged.
var propagator = propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})

func injectTrace(ctx context.Context, m *binder.Message) { propagator.Inject(ctx, (*carrier)(m)) }

func extractTrace(ctx context.Context, m *binder.Message) context.Context {
	return propagator.Extract(ctx, (*carrier)(m))
}

type carrier binder.Message

func (c *carrier) Get(name string) string { return header((*binder.Message)(c), name) }
func (c *carrier) Set(name, value string) { setHeader((*binder.Message)(c), name, value) }
func (c *carrier) Keys() []string         { return propagator.Fields() }
