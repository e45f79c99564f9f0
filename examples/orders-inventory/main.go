// Orders-inventory is two services that share only messages, so each works while the
// other is down.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"

	_ "example.com/tribus/binder/remote"
	"example.com/tribus/stream"
)

var (
	configPath = flag.String("config", "app.yaml", "the bindings")
	data       = flag.String("data", "data", "the folder for the service's tables")
	address    = flag.String("listen", "127.0.0.1:8080", "where orders are taken")
	stock      = flag.Int("stock", 3, "how many of each item the inventory has")
)

func run(ctx context.Context, service string) error {
	config, err := stream.Load(*configPath)
	if err != nil {
		return err
	}
	switch service {
	case "inventory":
		return runInventory(ctx, config, *data, *stock)
	case "orders":
		listener, err := net.Listen("tcp", *address)
		if err != nil {
			return err
		}
		return runOrders(ctx, config, *data, listener)
	default:
		return errors.New("usage: orders-inventory [flags] orders|inventory")
	}
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, flag.Arg(0))
	if stop(); err != nil {
		log.Fatal(err)
	}
}
