package running

import (
	"context"
	"sync"

	"example.com/tribus/binder"
)

var deliveries = sync.Pool{New: func() any { return new(binder.Delivery) }}

// Deliver lends handler a copy of d, so that d can stay on the caller's stack.
func Deliver(ctx context.Context, handler binder.Handler, d *binder.Delivery) error {
	lent := deliveries.Get().(*binder.Delivery)
	*lent = *d
	err := handler(ctx, lent)
	*lent = binder.Delivery{}
	deliveries.Put(lent)
	return err
}
