// Package stream binds typed Go functions to a message broker that only the
// configuration names.
//
// Code names its producers and consumers, and a YAML file gives each name a
// destination, a group and its rules:
//
//	orders := stream.NewProducer[Order]("orders")
//	app, err := stream.Start(ctx, config, orders, stream.Consumer("billing", bill))
//	...
//	err = orders.Send(ctx, Order{ID: "o1"})
//
// The package links no broker's client. A program imports the binders that it
// wants, such as example.com/tribus/binder/remote for Tribus, or binder/all.
//
// Promises:
//  1. Send returns nil only once the broker has the message.
//  2. A message is acknowledged only once its handler has returned nil, its
//     dead letter is stored, or its tag is one that the consumer does not want.
//     Nothing else is dropped, so a handler must expect repeats.
//  3. Start refuses, by name, whatever the broker cannot do.
package stream
