package main

import (
	"context"

	"example.com/tribus/examples/internal/table"
	"example.com/tribus/stream"
)

// These two messages are all that the services know of each other.
type (
	order struct {
		ID   string `json:"id"`
		Item string `json:"item"`
	}
	reservation struct {
		Order    string `json:"order"`
		Reserved bool   `json:"reserved"`
	}
)

func runInventory(ctx context.Context, config stream.Config, data string, stock int) error {
	units, err := table.Open[string](data, "inventory", "units")
	if err != nil {
		return err
	}
	return stream.Run(ctx, config, stream.Function("reserve", func(_ context.Context, o order) (reservation, error) {
		reserved, err := table.Claim(units, o.Item, stock, o.ID)
		return reservation{Order: o.ID, Reserved: reserved}, err
	}))
}
