package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"example.com/tribus/examples/internal/table"
	"example.com/tribus/stream"
)

const maxItemBytes = 64

type orderService struct {
	orders *stream.Producer[order]
	// placed is false for an order whose transaction was given up on.
	placed   table.Table[bool]
	reserved table.Table[bool]
}

func runOrders(ctx context.Context, config stream.Config, data string, listener net.Listener) (err error) {
	defer listener.Close()
	var s orderService
	if s.placed, err = table.Open[bool](data, "orders", "placed"); err != nil {
		return err
	}
	if s.reserved, err = table.Open[bool](data, "orders", "reserved"); err != nil {
		return err
	}
	s.orders = stream.NewProducer[order]("orders", stream.Ordered).WithCheckBack(s.wasPlaced)

	// The app outlives ctx, so that the last requests can still send.
	app, err := stream.Start(context.WithoutCancel(ctx), config, s.orders, stream.Consumer("reservations", s.record))
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /orders", s.place)
	routes.HandleFunc("GET /orders/{id}", s.status)
	server := &http.Server{Handler: routes, ReadTimeout: 10 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	return errors.Join(err, server.Shutdown(context.Background()), app.Close())
}

// place stores the order and sends its message, or does neither.
func (s *orderService) place(w http.ResponseWriter, r *http.Request) {
	o := order{ID: rand.Text(), Item: r.URL.Query().Get("item")}
	if o.Item == "" || len(o.Item) > maxItemBytes {
		http.Error(w, fmt.Sprintf("item must have 1 to %d bytes", maxItemBytes), http.StatusBadRequest)
		return
	}
	// The key serves the orders for one item first come, first served.
	err := s.orders.Send(r.Context(), o, stream.Key(o.Item), stream.Transaction(func(context.Context) error {
		placed, err := s.placed.Insert(o.ID, true)
		if err == nil && !placed {
			err = errors.New("the order took too long")
		}
		return err
	}))
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusAccepted)
	fmt.Fprintln(w, o.ID)
}

// wasPlaced takes the order's row if it is free, so that no late commit can prove it wrong.
func (s *orderService) wasPlaced(_ context.Context, o order) (bool, error) {
	return s.placed.Insert(o.ID, false)
}

func (s *orderService) record(_ context.Context, r reservation) error {
	_, err := s.reserved.Insert(r.Order, r.Reserved)
	return err
}

func (s *orderService) status(w http.ResponseWriter, r *http.Request) {
	placed, _, placedErr := s.placed.Get(r.PathValue("id"))
	reserved, answered, err := s.reserved.Get(r.PathValue("id"))
	switch {
	case placedErr != nil || err != nil:
		http.Error(w, "cannot read the order", http.StatusInternalServerError)
	case !placed:
		http.NotFound(w, r)
	case !answered:
		fmt.Fprintln(w, "pending")
	case reserved:
		fmt.Fprintln(w, "confirmed")
	default:
		fmt.Fprintln(w, "sold out")
	}
}
