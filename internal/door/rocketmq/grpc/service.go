package grpc

import (
	"context"
	"net/netip"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// service is written out, since generated code would name it after our own protobuf package.
func (s *Server) service() *grpc.ServiceDesc {
	return &grpc.ServiceDesc{
		ServiceName: pb.Service,
		Methods: []grpc.MethodDesc{
			unary("QueryRoute", s.queryRoute),
			unary("QueryAssignment", s.queryAssignment),
			unary("Heartbeat", statusOnly(s.heartbeat)),
			unary("NotifyClientTermination", statusOnly(s.terminate)),
			unary("SendMessage", s.send),
			unary("EndTransaction", statusOnly(s.endTransaction)),
			unary("RecallMessage", s.recall),
			unary("AckMessage", s.ack),
			unary("ChangeInvisibleDuration", s.changeInvisibleDuration),
			unary("ForwardMessageToDeadLetterQueue", statusOnly(s.forwardToDeadLetters)),
		},
		Streams: []grpc.StreamDesc{
			{StreamName: "Telemetry", Handler: s.telemetry, ServerStreams: true, ClientStreams: true},
			{StreamName: "ReceiveMessage", Handler: s.receive, ServerStreams: true},
		},
	}
}

// unary serves a method whose failures are a status inside its response.
func unary[Request, Response any](name string, serve func(context.Context, *Request) *Response) grpc.MethodDesc {
	return grpc.MethodDesc{MethodName: name, Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		request := new(Request)
		if err := decode(request); err != nil {
			return nil, err
		}
		return serve(ctx, request), nil
	}}
}

func statusOnly[Request any](serve func(context.Context, *Request) error) func(context.Context, *Request) *pb.StatusResponse {
	return func(ctx context.Context, request *Request) *pb.StatusResponse {
		return &pb.StatusResponse{Status: statusOf(serve(ctx, request))}
	}
}

func clientID(ctx context.Context) string {
	if values := metadata.ValueFromIncomingContext(ctx, "x-mq-client-id"); len(values) > 0 {
		return values[0]
	}
	return ""
}

// addresses returns both ends of a call's connection.
func addresses(ctx context.Context) (local, remote netip.AddrPort) {
	p, _ := peer.FromContext(ctx)
	return remoting.AddrPort(p.LocalAddr), remoting.AddrPort(p.Addr)
}
