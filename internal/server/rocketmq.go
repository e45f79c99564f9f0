package server

import (
	"example.com/tribus/internal/config"
	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/rocketmq"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/nameserver"
)

func (s *Server) openRocketMQ(c *config.Config) error {
	logger := door.ThrottleLog(s.doorLogger(config.RocketMQ))
	m, err := model.New(model.Options{Broker: s.broker, Logger: logger})
	if err != nil {
		return err
	}
	door, err := rocketmq.New(rocketmq.Options{
		Model: m, Logger: logger,
		AdvertiseHost: c.RocketMQ.AdvertiseHost, Port: s.endpoints.address(EndpointRocketMQ).Port(),
	})
	if err != nil {
		return err
	}
	names := nameserver.New(nameserver.Options{Routes: door, Logger: logger})
	s.early = append(s.early, part{EndpointRocketMQ, door.Shutdown}, part{EndpointNameServer, names.Shutdown})
	s.serve(EndpointRocketMQ, door.Serve)
	s.serve(EndpointRocketMQVIP, door.Serve)
	s.serve(EndpointNameServer, names.Serve)
	return nil
}
