package binder

import (
	"errors"
	"fmt"
	"strings"
)

// Capabilities is a set of things that only some brokers can do.
type Capabilities uint32

const (
	// Order is handling messages of one key one at a time, as published.
	Order Capabilities = 1 << iota
	// Delay is holding a message back until [Message.NotBefore].
	Delay
	// Transactions is holding a message back until its producer commits it.
	Transactions
	// TTL is carrying [Message.Expires] from producer to handler.
	TTL
	// Bulk is publishing many messages in one round trip.
	Bulk
	// Wildcards is consuming many destinations by a pattern, in the broker's syntax.
	Wildcards
	// Headers is carrying a message's Key, ContentType and Headers to its handler.
	// Without it only the body arrives.
	Headers
)

var capabilityNames = [...]string{"order", "delay", "transactions", "TTL", "bulk", "wildcards", "headers"}

// Has reports whether c includes all of want.
func (c Capabilities) Has(want Capabilities) bool { return c&want == want }

// Require returns an error that names what c lacks of want, and that wraps
// [errors.ErrUnsupported].
func (c Capabilities) Require(want Capabilities) error {
	if c.Has(want) {
		return nil
	}
	return fmt.Errorf("%w: this binder lacks %s", errors.ErrUnsupported, want&^c)
}

// String lists the capabilities by name.
func (c Capabilities) String() string {
	var names []string
	for bit, name := range capabilityNames {
		if c.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}
