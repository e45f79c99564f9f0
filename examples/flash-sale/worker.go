package main

import (
	"context"
	"fmt"

	"example.com/tribus/examples/internal/table"
	"example.com/tribus/stream"
)

type purchase struct {
	Sale  string `json:"sale"`
	Buyer int    `json:"buyer"`
}

type outcome struct {
	purchase
	Won bool `json:"won"`
}

// runWorker finishes the purchases that it has begun before it returns. screen stands for
// the slow part of a checkout, such as a fraud check.
func runWorker(ctx context.Context, config stream.Config, data string, stock int, screen func(purchase)) error {
	units, err := table.Open[string](data, "units")
	if err != nil {
		return err
	}
	return stream.Run(ctx, config, stream.Function("checkout", func(_ context.Context, p purchase) (outcome, error) {
		screen(p)
		won, err := table.Claim(units, p.Sale, stock, fmt.Sprint(p.Buyer))
		return outcome{p, won}, err
	}))
}
