package cli

import (
	"context"
	"errors"
	"log/slog"
	"net/netip"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/localbroker"
	"example.com/tribus/internal/server"
	"example.com/tribus/internal/store/disk"
)

// startServer also returns, for a broker that sidecars started, a channel that says
// when to make way for another. If such a one is not needed, all results are nil.
func startServer(running context.Context, settings *config.Config, logger *slog.Logger) (s *server.Server, wanted <-chan struct{}, err error) {
	start := func() (err error) {
		s, err = server.Start(settings, server.Options{Logger: logger, Version: version()})
		return err
	}
	if !settings.OnDemand {
		err = localbroker.Displace(settings.DataDir, start)
	} else if wanted, err = localbroker.StandIn(running, settings.DataDir); err == nil {
		if err = start(); errors.Is(err, disk.ErrLocked) {
			return nil, nil, nil
		}
	}
	return s, wanted, err
}

// announce lets sidecars find the server, until withdraw is called.
func announce(s *server.Server, dir string, logger *slog.Logger) (withdraw func()) {
	admin, err := netip.ParseAddrPort(addressesOf(s)[server.EndpointAdmin])
	if err != nil { // That port is closed.
		return func() {}
	}
	announcement, err := localbroker.Announce(dir, admin)
	if err != nil { // On a full disk the broker must still start, so that space can be freed.
		logger.Warn("sidecars will not find this broker without --broker", "error", err)
		return func() {}
	}
	return func() { announcement.Close() }
}
