package server

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/rocketmq/nameserver"
)

// RunNameServer runs a RocketMQ NameServer with no broker and no data folder, until ctx ends. Of c it uses
// the host and that one port. It calls ready once it listens, and stops if that fails.
func RunNameServer(ctx context.Context, c *config.Config, logger *slog.Logger, ready func(Endpoint) error) error {
	alone := *c
	alone.Doors, alone.NameServerPort.Chosen = []config.Door{config.RocketMQ}, true
	hosts, err := alone.ResolveHosts()
	if err != nil {
		return err
	}
	only := slices.DeleteFunc(planEndpoints(&alone, door.Listen), func(e *Endpoint) bool { return e.Name != EndpointNameServer })
	if err := only.bind(hosts); err != nil {
		return err
	}
	defer only.close()
	if err := ready(*only[0]); err != nil {
		return err
	}

	names := nameserver.New(nameserver.Options{Logger: door.ThrottleLog(logger)})
	served := make(chan error, 1)
	ctx, failed := context.WithCancel(ctx)
	go func() {
		defer failed()
		served <- names.Serve(only[0].listener)
	}()
	<-ctx.Done()

	patience, cancel := context.WithTimeout(context.WithoutCancel(ctx), stageTimeout)
	defer cancel()
	if err := names.Shutdown(patience); errors.Is(err, context.DeadlineExceeded) {
		logger.Warn("stopped without waiting for all clients")
	}
	return <-served
}
