// Any-broker is one application that runs on every broker. Only its YAML differs.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"sync"

	_ "example.com/tribus/binder/all" // A real application imports only its own.
	"example.com/tribus/stream"
)

type order struct {
	ID        string `json:"id"`
	Quantity  int    `json:"quantity"`
	UnitCents int    `json:"unitCents"`
}

type invoice struct {
	Order string `json:"order"`
	Cents int    `json:"cents"`
}

func price(_ context.Context, o order) (invoice, error) {
	if o.Quantity < 1 {
		return invoice{}, stream.Permanent(errors.New("nothing was ordered"))
	}
	return invoice{Order: o.ID, Cents: o.Quantity * o.UnitCents}, nil
}

var basket = []order{{"o1", 2, 250}, {"o2", 0, 100}, {"o3", 1, 990}}

// run sends the basket, and returns once each order is invoiced or refused.
func run(ctx context.Context, path string, out io.Writer) error {
	config, err := stream.Load(path)
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	defer stop()

	var mu sync.Mutex
	answered := make(map[string]bool) // by order, since a message may come twice
	report := func(id, outcome string) error {
		mu.Lock()
		defer mu.Unlock()
		if !answered[id] {
			fmt.Fprintln(out, id, outcome)
		}
		if answered[id] = true; len(answered) == len(basket) {
			stop()
		}
		return nil
	}

	orders := stream.NewProducer[order]("orders")
	app, err := stream.Start(running, config,
		orders,
		stream.Function("pricing", price),
		stream.Consumer("mailing", func(_ context.Context, i invoice) error { return report(i.Order, fmt.Sprint("costs ", i.Cents)) }),
		stream.Consumer("support", func(_ context.Context, o order) error { return report(o.ID, "was refused") }),
	)
	if err != nil {
		return err
	}
	for _, o := range basket {
		// The last answer can come before the last Send returns, and then stops the app under it.
		if err := orders.Send(ctx, o); err != nil && running.Err() == nil {
			return errors.Join(err, app.Close())
		}
	}
	return app.Wait()
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: any-broker CONFIG.yaml")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1], os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}
