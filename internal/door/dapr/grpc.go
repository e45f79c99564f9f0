package dapr

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	grpcmetadata "google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"example.com/tribus/internal/door/dapr/app"
	"example.com/tribus/internal/door/dapr/envelope"
	"example.com/tribus/internal/door/dapr/resource"
	"example.com/tribus/internal/door/dapr/runtimepb"
)

const (
	maxCallsPerConnection = 4096
	// grpcWorkers are goroutines that are kept, so a call need not grow a stack.
	grpcWorkers = 64
	// handshakeTimeout is also how long a silent connection can hold up shutdown.
	handshakeTimeout = 5 * time.Second
)

// An api is a group of calls, as the Configuration's lists name it.
type api struct{ name, version string }

func (s *Server) newGRPCServer() *grpc.Server {
	server := grpc.NewServer(
		grpc.ForceServerCodecV2(newCodec(s.bulkLimits.entries)),
		grpc.MaxRecvMsgSize(s.opts.MaxBodyBytes),
		grpc.MaxHeaderListSize(uint32(s.opts.MaxHeaderBytes)),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.NumStreamWorkers(grpcWorkers),
		grpc.StaticStreamWindowSize(app.WindowBytes),
		grpc.StaticConnWindowSize(app.WindowBytes),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		// A subscriber whose machine has gone would keep its messages for ever.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, Timeout: time.Minute}),
		grpc.UnknownServiceHandler(s.serveOtherGRPC),
	)
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: runtimepb.Service,
		Methods: []grpc.MethodDesc{
			unary(s, "PublishEvent", api{"publish", "v1"}, s.publishGRPC),
			unary(s, "BulkPublishEvent", api{"publish", "v1"}, s.publishBulkGRPC),
			unary(s, "BulkPublishEventAlpha1", api{"publish", "v1alpha1"}, s.publishBulkGRPC),
			unary(s, "GetMetadata", api{"metadata", "v1"}, s.getMetadataGRPC),
			unary(s, "SetMetadata", api{"metadata", "v1"}, s.setMetadataGRPC),
			unary(s, "Shutdown", api{"shutdown", "v1"}, s.shutdownGRPC),
		},
		Streams: []grpc.StreamDesc{{StreamName: "SubscribeTopicEventsAlpha1", Handler: s.subscribeGRPC, ServerStreams: true, ClientStreams: true}},
	}, nil)
	return server
}

func unary[Request, Response any](s *Server, name string, group api, serve func(context.Context, *Request) (*Response, *apiError)) grpc.MethodDesc {
	handle := func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
		if err := s.admitGRPC(ctx, group); err != nil {
			return nil, err
		}
		request := new(Request)
		if err := decode(request); err != nil {
			return nil, err
		}
		response, refusal := serve(ctx, request)
		return response, refusal.asGRPC()
	}
	return grpc.MethodDesc{MethodName: name, Handler: handle}
}

func (s *Server) admitGRPC(ctx context.Context, group api) error {
	if err := s.checkTokenGRPC(ctx); err != nil {
		return err
	}
	if !s.allowsAPI("grpc", func(r resource.APIRule) bool { return group == api{r.Name, r.Version} }) {
		return status.Error(codes.Unimplemented, "requested endpoint is not available")
	}
	return nil
}

func (s *Server) checkTokenGRPC(ctx context.Context) error {
	if s.opts.APIToken == "" {
		return nil
	}
	switch token := incoming(ctx, app.TokenHeader); {
	case token == "":
		return status.Error(codes.Unauthenticated, "missing api token in request metadata")
	case !s.acceptsToken([]byte(token)):
		return status.Error(codes.Unauthenticated, "authentication error: api token mismatch")
	}
	return nil
}

// incoming returns the first value of a call's header.
func incoming(ctx context.Context, name string) string {
	return cmp.Or(grpcmetadata.ValueFromIncomingContext(ctx, name)...)
}

func grpcTrace(ctx context.Context) envelope.Trace {
	list := func(name string) string { return strings.Join(grpcmetadata.ValueFromIncomingContext(ctx, name), ",") }
	trace := envelope.Trace{
		Parent:  cmp.Or(envelope.ParentFromBinary(incoming(ctx, envelope.BinaryParent)), incoming(ctx, envelope.TraceParent)),
		Baggage: list(envelope.Baggage),
	}
	if trace.Parent != "" {
		trace.State = list(envelope.TraceState)
	}
	return trace
}

var empty = new(runtimepb.Empty)

func (s *Server) publishGRPC(ctx context.Context, r *runtimepb.PublishEventRequest) (*runtimepb.Empty, *apiError) {
	p, refusal := s.newPublication(r.GetPubsubName(), r.GetTopic(), mapMetadata(r.GetMetadata()), grpcTrace(ctx))
	if refusal != nil {
		return nil, refusal
	}
	scratch := getScratch()
	defer scratch.release()
	return empty, p.publish(ctx, scratch, r.GetDataContentType(), r.GetData())
}

func (s *Server) publishBulkGRPC(ctx context.Context, r *bulkRequest) (*runtimepb.Empty, *apiError) {
	p, refusal := s.newPublication(r.GetPubsubName(), r.GetTopic(), mapMetadata(r.GetMetadata()), grpcTrace(ctx))
	if refusal != nil {
		return nil, refusal
	}
	if r.hasTooMany {
		return nil, p.errTooMany(s.bulkLimits)
	}
	entries := make([]entry, len(r.GetEntries()))
	for i, e := range r.GetEntries() {
		entries[i] = entry{id: e.GetEntryId(), contentType: e.GetContentType(), metadata: mapMetadata(e.GetMetadata()), data: e.GetEvent()}
	}
	scratch := getScratch()
	defer scratch.release()
	_, refusal = p.publishAll(ctx, scratch, entries, s.bulkLimits)
	return empty, refusal
}

func (s *Server) getMetadataGRPC(context.Context, *runtimepb.Empty) (*runtimepb.GetMetadataResponse, *apiError) {
	return s.status().asProto(), nil
}

func (s *Server) setMetadataGRPC(_ context.Context, r *runtimepb.SetMetadataRequest) (*runtimepb.Empty, *apiError) {
	return empty, s.labels.set(r.GetKey(), r.GetValue())
}

func (s *Server) shutdownGRPC(ctx context.Context, _ *runtimepb.Empty) (*runtimepb.Empty, *apiError) {
	s.requestShutdown(strings.EqualFold(incoming(ctx, forceShutdownHeader), "true"))
	return empty, nil
}

// serveOtherGRPC serves what is not publish and subscribe.
func (s *Server) serveOtherGRPC(_ any, stream grpc.ServerStream) error {
	if err := s.checkTokenGRPC(stream.Context()); err != nil {
		return err
	}
	method, _ := grpc.MethodFromServerStream(stream)
	if s.opts.ForwardGRPC == "" {
		return errNotImplemented(method).asGRPC()
	}
	return s.forwarder.forwardGRPC(method, stream)
}
