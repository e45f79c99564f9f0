// Flash-sale lets a crowd buy a few units at once. The broker takes the burst, and any
// number of workers, which may come and go, work it off.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	_ "example.com/tribus/binder/remote"
	"example.com/tribus/stream"
)

var (
	configPath = flag.String("config", "app.yaml", "the bindings")
	data       = flag.String("data", "data", "the folder for the table that the workers share")
	buyers     = flag.Int("buyers", 5000, "the size of the crowd")
	stock      = flag.Int("stock", 20, "how many units there are")
)

func run(ctx context.Context, role string) error {
	config, err := stream.Load(*configPath)
	if err != nil {
		return err
	}
	switch role {
	case "crowd":
		winners, err := runCrowd(ctx, config, *buyers)
		if err == nil {
			fmt.Printf("all %d buyers have an answer, and %d got a unit\n", *buyers, winners)
		}
		return err
	case "worker":
		var served atomic.Int64
		err := runWorker(ctx, config, *data, *stock, func(purchase) {
			time.Sleep(50 * time.Millisecond)
			served.Add(1)
		})
		fmt.Printf("served %d buyers\n", served.Load())
		return err
	default:
		return errors.New("usage: flash-sale [flags] crowd|worker")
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
