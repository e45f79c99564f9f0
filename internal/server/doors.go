package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/config"
	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/announce"
	"example.com/tribus/internal/door/nats/jetstream"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/monitor"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/door/nats/stan"
	"example.com/tribus/internal/router"
)

// openDoors starts each door that has a listener.
//
// NATS is the first to start and stops late, since its subscribers hear of what
// the other doors store. Admin is the last to start and stops late too, so that
// /healthz is never 200 too soon, and says 503 while the others drain.
func (s *Server) openDoors(c *config.Config, version string) error {
	if s.endpoints.listening(EndpointNATS) || s.endpoints.listening(EndpointWebSocket) {
		if err := s.openNATS(c); err != nil {
			return err
		}
	}
	if s.endpoints.listening(EndpointRocketMQ) {
		if err := s.openRocketMQ(c); err != nil {
			return err
		}
	}
	if s.endpoints.listening(EndpointDaprHTTP) || s.endpoints.listening(EndpointDaprGRPC) {
		if err := s.openDapr(c.App); err != nil {
			return err
		}
	}
	if s.endpoints.listening(EndpointAdmin) {
		s.openAdmin(version, c.Profiling)
	}
	return nil
}

func (s *Server) openNATS(c *config.Config) error {
	options, stanOptions := s.natsIdentity(c.NATS), c.STAN
	options.Router, options.Logger = router.New(), door.ThrottleLog(s.doorLogger(config.NATS))
	gatherer := reply.New(s.broker, options.Router)

	stanOptions.Broker, stanOptions.Router, stanOptions.Gatherer, stanOptions.Logger = s.broker, options.Router, gatherer, options.Logger
	streaming, err := stan.New(stanOptions)
	if err != nil {
		return err
	}

	if c.JetStream.Enabled {
		s.jetStream = jetstream.New(jetstream.Options{
			Broker: s.broker, Router: options.Router, Replies: gatherer, Logger: options.Logger,
			ServerName: options.ServerName, ClusterName: options.ClusterName, AllowReplicas: c.AllowReplicas,
			Domain: c.JetStream.Domain, MaxAckPending: c.JetStream.MaxAckPending,
		})
		options.JetStream, options.JetStreamLevel, options.StreamFor = true, api.Level, s.jetStream.StreamFor
		options.JetStreamDomain = c.JetStream.Domain
	}

	announcer := announce.New(s.broker, options.Router, options.Logger)
	options.Drain = func(ctx context.Context) {
		announcer.Close()
		if s.jetStream != nil {
			s.jetStream.Drain(ctx) // That drains the gatherer for both.
		} else {
			_ = gatherer.Drain(ctx) // A request that is cut off was never acknowledged.
		}
		streaming.Close()
	}
	options.Mesh = s.openMesh(&options)
	s.nats = nats.New(options)
	s.late = append(s.late, part{EndpointNATS, s.stopNATS})
	s.serve(EndpointNATS, s.nats.Serve)
	s.serve(EndpointWebSocket, s.nats.ServeWebSocket)
	return nil
}

// natsMonitor returns nil if the NATS door is closed.
func (s *Server) natsMonitor() http.Handler {
	if s.nats == nil {
		return nil
	}
	return monitor.New(monitor.Options{
		Server: s.nats, JetStream: s.jetStream,
		Clients: s.endpoints.address(EndpointNATS), WebSocket: s.endpoints.address(EndpointWebSocket), HTTP: s.endpoints.address(EndpointAdmin),
	})
}

func (s *Server) openAdmin(version string, profiling bool) {
	door := admin.New(admin.Options{
		Broker: s.broker, Logger: s.doorLogger(config.Admin),
		Version: version, Health: s.Health, Profiling: profiling, Monitoring: s.natsMonitor(), Upgrades: s.openToSidecars(),
	})
	s.late = append(s.late, part{EndpointAdmin, door.Shutdown})
	s.serve(EndpointAdmin, door.Serve)
}

// serve hands an endpoint's listener, if it has one, to a door.
func (s *Server) serve(name string, serve func(net.Listener) error) {
	s.serveIn(&s.serving, name, serve)
}

func (s *Server) serveIn(group *sync.WaitGroup, name string, serve func(net.Listener) error) {
	e := s.endpoints.named(name)
	if e == nil || e.listener == nil {
		return
	}
	group.Go(func() {
		if err := serve(e.listener); err != nil {
			s.fail(fmt.Errorf("the %s listener failed: %w", e.Title, err))
		}
	})
}

func (s *Server) doorLogger(door config.Door) *slog.Logger {
	return s.logger.With("door", string(door))
}
