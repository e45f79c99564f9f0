package server

import (
	"context"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/rocketmq"
	"example.com/tribus/internal/door/rocketmq/admin"
	"example.com/tribus/internal/door/rocketmq/grpc"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/nameserver"
)

// openRocketMQ starts the door's servers on one model, which stops after them.
func (s *Server) openRocketMQ(c *config.Config) error {
	settings, address := c.RocketMQ, s.endpoints.address(EndpointRocketMQ)
	logger := door.ThrottleLog(s.doorLogger(config.RocketMQ))
	settings.Model.Broker, settings.Model.Logger = s.broker, logger
	m, err := model.New(settings.Model)
	if err != nil {
		return err
	}
	s.late = append(s.late, part{EndpointRocketMQ, func(context.Context) error { m.Close(); return nil }})

	kv, err := model.OpenTable[string](m, "key")
	if err != nil {
		return err
	}
	host := settings.AdvertiseHost
	if host == "" && !address.Addr().IsUnspecified() {
		host = address.Addr().String()
	}
	withdraw := m.Advertise(host, address.Port())
	s.early = append(s.early, part{EndpointRocketMQ, func(context.Context) error { withdraw(); return nil }})

	local := &nameserver.Local{Model: m, Port: address.Port(), AdvertiseHost: settings.AdvertiseHost}
	names := nameserver.New(nameserver.Options{Local: local, KV: kv, Logger: logger})
	// The broker's port is bound already, so a client that hears of it at once only waits to be accepted.
	registrar := nameserver.StartRegistrar(nameserver.RegistrarOptions{Local: local, NameServers: settings.NameServers, Bound: address.Addr(), Logger: logger})
	s.early = append(s.early, part{EndpointNameServer, names.Shutdown}, part{EndpointNameServer, registrar.Shutdown})

	remoting, err := rocketmq.New(rocketmq.Options{
		Model: m, Logger: logger, AdvertiseHost: settings.AdvertiseHost, Port: address.Port(),
		// What admin tools change is logged in full.
		Admin: admin.New(admin.Options{Model: m, Logger: s.doorLogger(config.RocketMQ), NameServers: settings.NameServers, Announce: registrar.Announce}),
	})
	if err != nil {
		return err
	}
	s.early = append(s.early, part{EndpointRocketMQ, remoting.Shutdown})

	proxy, err := grpc.New(grpc.Options{Model: m, Logger: logger, AdvertiseHost: settings.AdvertiseHost})
	if err != nil {
		return err
	}
	s.early = append(s.early, part{EndpointRocketMQGRPC, proxy.Shutdown})

	s.serve(EndpointRocketMQGRPC, proxy.Serve)
	s.serve(EndpointRocketMQ, remoting.Serve)
	s.serve(EndpointRocketMQVIP, remoting.Serve)
	s.serve(EndpointNameServer, names.Serve)
	return nil
}
