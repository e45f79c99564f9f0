// Package grpc serves the protocol of RocketMQ's 5.x clients, which upstream leaves to a proxy. It only
// translates: the rules are in package model.
package grpc

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"example.com/tribus/internal/door/rocketmq/model"
)

const (
	// maxRequestBytes fits a batch of the largest body with the most properties, several times over.
	maxRequestBytes = 16 << 20
	// maxCallsPerConnection makes a client's further calls wait in the client.
	maxCallsPerConnection = 4096
	handshakeTimeout      = 20 * time.Second
	// pingInterval is how long a connection may be silent, and then how long it has to answer a ping.
	pingInterval = 30 * time.Second
)

// Options configure a Server. Only Model is needed.
type Options struct {
	Model  *model.Model
	Logger *slog.Logger
	// AdvertiseHost is the host that routes name. By default each client is given the address that it dialled.
	AdvertiseHost string
}

// Server serves producers, simple consumers and push consumers, with or without TLS.
type Server struct {
	model         *model.Model
	logger        *slog.Logger
	advertiseHost string
	grpc          *grpc.Server
	receipts      *model.Receipts
	sessions      sessions

	// stopping ends the calls that only wait, and aborted closes every connection.
	stopping, aborted context.Context
	stop, abort       context.CancelFunc
}

// New returns a Server that is ready to Serve.
func New(o Options) (*Server, error) {
	if o.Model == nil {
		return nil, errors.New("RocketMQ's gRPC server needs a model")
	}
	s := &Server{model: o.Model, logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), advertiseHost: o.AdvertiseHost}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.aborted, s.abort = context.WithCancel(context.Background())
	s.grpc = grpc.NewServer(
		grpc.Creds(newOptionalTLS(s.stopping, s.aborted)),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
	)
	s.receipts, s.sessions.byClient = o.Model.NewReceipts(), map[string][]*session{}
	s.grpc.RegisterService(s.service(), nil)
	return s, nil
}

// Serve accepts clients from ln, and closes it before returning. It returns nil after Shutdown.
func (s *Server) Serve(ln net.Listener) error {
	if err := s.grpc.Serve(ln); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Shutdown stops accepting, answers the calls under way and closes every connection. If ctx ends first,
// it closes them at once. The model must stay open until it returns.
func (s *Server) Shutdown(ctx context.Context) error {
	s.stop()
	defer s.abort()
	inTime := context.AfterFunc(ctx, s.abort)
	s.grpc.GracefulStop()
	s.receipts.Close()
	if !inTime() {
		return ctx.Err()
	}
	return nil
}
