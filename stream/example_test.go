package stream_test

import (
	"context"
	"fmt"
	"log"

	_ "example.com/tribus/binder/memory"
	"example.com/tribus/stream"
)

type Order struct {
	ID    string `json:"id"`
	Cents int    `json:"cents"`
}

func Example() {
	config, err := stream.Parse("app.yaml", []byte(`
binder: {type: pubsub.in-memory}
producers:
  orders:    {destination: orders}
  invoicing: {destination: invoices}
consumers:
  invoicing: {destination: orders, group: invoicing}
  mailing:   {destination: invoices, group: mailing}
`))
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	orders := stream.NewProducer[Order]("orders")
	app, err := stream.Start(ctx, config,
		orders,
		stream.Function("invoicing", func(_ context.Context, o Order) (string, error) {
			return fmt.Sprintf("%s costs %d cents", o.ID, o.Cents), nil
		}),
		stream.Consumer("mailing", func(_ context.Context, invoice string) error {
			fmt.Println(invoice)
			stop()
			return nil
		}),
	)
	if err != nil {
		fmt.Println(err)
		return
	}
	if err := orders.Send(context.Background(), Order{ID: "o1", Cents: 500}); err != nil {
		fmt.Println(err)
		return
	}
	if err := app.Wait(); err != nil {
		fmt.Println(err)
	}
	// Output: o1 costs 500 cents
}
