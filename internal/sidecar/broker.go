package sidecar

import (
	"context"
	"time"

	"example.com/tribus/binder"
)

// A Broker is the Tribus broker that backs a sidecar's components.
type Broker interface {
	// Connect returns the broker's one binder, once the broker answers. One that is
	// elsewhere gets patience to do so.
	Connect(ctx context.Context, patience time.Duration) (binder.Binder, error)
	// Chosen is false if the user named no broker, and Connect might start one.
	Chosen() bool
	// String says which broker it is.
	String() string
}

// Embedded is a Broker in the sidecar's own process.
type Embedded struct{ Binder binder.Binder }

// Connect implements [Broker].
func (e Embedded) Connect(context.Context, time.Duration) (binder.Binder, error) {
	return e.Binder, nil
}

// Chosen implements [Broker].
func (Embedded) Chosen() bool { return true }

func (Embedded) String() string { return "this broker" }
