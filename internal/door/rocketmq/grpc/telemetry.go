package grpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
)

const (
	maxClientIDBytes = 255
	// A producer that has this many questions waiting is asked no more for now.
	maxWaitingChecks     = 64
	maxWaitingCheckBytes = 4 << 20
)

// telemetry answers a client's settings, and carries questions about transactions to it.
func (s *Server) telemetry(_ any, stream grpc.ServerStream) error {
	ctx := stream.Context()
	_, remote := addresses(ctx)
	c := &session{
		model: s.model, clientID: clientID(ctx), address: remote.String(),
		checks: make(chan model.Half, maxWaitingChecks), topics: map[string]bool{}, lastReceives: map[string]lastReceive{},
	}
	if c.clientID == "" || len(c.clientID) > maxClientIDBytes {
		return status.Errorf(codes.InvalidArgument, "the metadata x-mq-client-id must be 1 to %d bytes long", maxClientIDBytes)
	}
	register := sync.OnceFunc(func() { s.sessions.add(c) })
	defer s.sessions.remove(c)
	defer func() { c.end(s.stopping.Err() != nil) }()

	incoming, failed := readSettings(stream)
	for {
		var command *pb.TelemetryCommand
		select {
		case settings := <-incoming:
			if err := c.configure(settings); err != nil {
				// Some clients report only that they timed out.
				s.logger.Warn("refused a gRPC client's settings", "client", c.clientID, "error", err)
				return status.Error(codes.InvalidArgument, statusOf(err).Message)
			}
			register()
			s.complete(settings)
			command = &pb.TelemetryCommand{Status: ok, Command: &pb.TelemetryCommand_Settings{Settings: settings}}
		case half := <-c.checks:
			command = c.question(ctx, half)
		case err := <-failed:
			if errors.Is(err, io.EOF) {
				return nil
			}
			return err
		case <-ctx.Done():
			return ctx.Err()
		case <-s.stopping.Done():
			// Clients reconnect after any end, and an error can crash Node's while it is closing.
			return nil
		}
		if err := stream.SendMsg(command); err != nil {
			return err
		}
	}
}

// readSettings reads until the stream ends, as it does when its handler returns. A client's other
// commands answer questions that this server never asks.
func readSettings(stream grpc.ServerStream) (<-chan *pb.Settings, <-chan error) {
	incoming, failed := make(chan *pb.Settings), make(chan error, 1)
	go func() {
		for {
			command := new(pb.TelemetryCommand)
			if err := stream.RecvMsg(command); err != nil {
				failed <- err
				return
			}
			if settings := command.GetSettings(); settings != nil {
				select {
				case incoming <- settings:
				case <-stream.Context().Done():
					return
				}
			}
		}
	}()
	return incoming, failed
}

// CheckTransaction implements model.Peer.
func (s *session) CheckTransaction(half model.Half) bool {
	if !half.IsFromGRPC() || s.checkBytes.Load() >= maxWaitingCheckBytes {
		return false
	}
	half.Record = keep(half.Record)
	select {
	case s.checks <- half:
		s.checkBytes.Add(int64(len(half.Record.Body)))
		return true
	default:
		return false
	}
}

func (s *session) question(ctx context.Context, half model.Half) *pb.TelemetryCommand {
	s.checkBytes.Add(-int64(len(half.Record.Body)))
	local, _ := addresses(ctx)
	return &pb.TelemetryCommand{Status: ok, Command: &pb.TelemetryCommand_RecoverOrphanedTransactionCommand{
		RecoverOrphanedTransactionCommand: &pb.RecoverOrphanedTransactionCommand{
			Message:       delivered(&pb.Resource{Name: half.Topic.Name()}, half.Record, half.Handle, local),
			TransactionId: transactionID(half.Handle),
		},
	}}
}

var errNoSession = refuse(pb.Code_UNRECOGNIZED_CLIENT_TYPE, "the client has sent no settings on an open Telemetry stream")

func (s *Server) heartbeat(ctx context.Context, _ *pb.EmptyRequest) (err error) {
	sessions := s.sessions.of(ctx)
	if len(sessions) == 0 {
		return errNoSession
	}
	for _, c := range sessions {
		err = cmp.Or(err, c.heartbeat())
	}
	return err
}

// terminate gives the messages that a push consumer still holds to the rest of its group.
func (s *Server) terminate(ctx context.Context, _ *pb.EmptyRequest) error {
	for _, c := range s.sessions.of(ctx) {
		c.end(false)
		s.receipts.Release(c)
	}
	return nil
}
