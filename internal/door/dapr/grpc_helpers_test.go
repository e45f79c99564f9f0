package dapr_test

import (
	"context"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	pb "example.com/tribus/internal/door/dapr/runtimepb"
)

func dialGRPC(t testing.TB, ln net.Listener) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+ln.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (s *sidecar) context(headers ...string) context.Context {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	s.t.Cleanup(cancel)
	return metadata.AppendToOutgoingContext(ctx, headers...)
}

// call makes a gRPC call whose answer is empty. Headers are name, value, name, value.
func (s *sidecar) call(method string, request any, headers ...string) error {
	return s.grpc.Invoke(s.context(headers...), "/"+pb.Service+"/"+method, request, new(pb.Empty))
}

func wantCode(t *testing.T, err error, code codes.Code, message string) {
	t.Helper()
	if status.Code(err) != code {
		t.Errorf("got %v, want %v", err, code)
	}
	wantText(t, status.Convert(err).Message(), message)
}

func extensions(t *testing.T, encoded []byte) map[string]any {
	t.Helper()
	var fields structpb.Struct
	must(t, proto.Unmarshal(encoded, &fields))
	return fields.AsMap()
}

// A subscriberStream is a streaming subscription.
type subscriberStream struct {
	grpc.ClientStream
	t *testing.T
}

func (s *sidecar) openStream() subscriberStream {
	stream, err := s.grpc.NewStream(s.context(), &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, "/"+pb.Service+"/SubscribeTopicEventsAlpha1")
	must(s.t, err)
	return subscriberStream{stream, s.t}
}

func (s *sidecar) trySubscribe(initial *pb.SubscribeRequest_Initial) (subscriberStream, error) {
	stream := s.openStream()
	_ = stream.SendMsg(&pb.SubscribeRequest{InitialRequest: initial}) // reading tells of a failure
	var response pb.SubscribeResponse
	err := stream.RecvMsg(&response)
	if err == nil && response.GetInitialResponse() == nil {
		s.t.Fatalf("the first response is %v", &response)
	}
	return stream, err
}

func (s *sidecar) subscribe(topic, deadLetterTopic string) subscriberStream {
	s.t.Helper()
	stream, err := s.trySubscribe(&pb.SubscribeRequest_Initial{PubsubName: "pubsub", Topic: topic, DeadLetterTopic: deadLetterTopic})
	must(s.t, err)
	return stream
}

func (s subscriberStream) next() *pb.TopicEventRequest {
	s.t.Helper()
	var response pb.SubscribeResponse
	must(s.t, s.RecvMsg(&response))
	return response.GetEventMessage()
}

func (s subscriberStream) answer(e *pb.TopicEventRequest, verdict pb.Status) {
	s.t.Helper()
	must(s.t, s.SendMsg(&pb.SubscribeRequest{EventProcessed: &pb.SubscribeRequest_Processed{Id: e.GetId(), Status: &pb.TopicEventResponse{Status: verdict}}}))
}

// A grpcApp is a gRPC application. A nil function is a method that it lacks.
type grpcApp struct {
	list    []*pb.ListTopicSubscriptionsResponse_Subscription
	onEvent func(*pb.TopicEventRequest) (pb.Status, error)
	// onBulk serves only the older bulk method, which is the one tried last.
	onBulk func(*pb.TopicEventBulkRequest) *pb.TopicEventBulkResponse

	got      chan grpcDelivery
	listener net.Listener
	server   *grpc.Server
}

type grpcDelivery struct {
	*pb.TopicEventRequest
	header metadata.MD
}

func takeAll(*pb.TopicEventRequest) (pb.Status, error) { return pb.Status_SUCCESS, nil }

func listOrders(deadLetterTopic string) []*pb.ListTopicSubscriptionsResponse_Subscription {
	return []*pb.ListTopicSubscriptionsResponse_Subscription{
		{PubsubName: "pubsub", Topic: "orders", DeadLetterTopic: deadLetterTopic, Routes: &pb.Routes{Default: "/orders"}},
	}
}

func (a *grpcApp) start(t *testing.T, address string) setup {
	a.got, a.listener = make(chan grpcDelivery, 1000), listen(t, address)
	server := grpc.NewServer(grpc.UnknownServiceHandler(a.serve))
	go func(ln net.Listener) { _ = server.Serve(ln) }(a.listener)
	a.server = server
	t.Cleanup(server.Stop)
	return setupFor(a.listener, "grpc")
}

func (a *grpcApp) serve(_ any, stream grpc.ServerStream) error {
	switch method, _ := grpc.MethodFromServerStream(stream); {
	case method == pb.ListTopicSubscriptions && a.list != nil:
		return stream.SendMsg(&pb.ListTopicSubscriptionsResponse{Subscriptions: a.list})
	case method == pb.OnTopicEvent && a.onEvent != nil:
		request := new(pb.TopicEventRequest)
		if err := stream.RecvMsg(request); err != nil {
			return err
		}
		header, _ := metadata.FromIncomingContext(stream.Context())
		a.got <- grpcDelivery{request, header}
		verdict, err := a.onEvent(request)
		if err != nil {
			return err
		}
		return stream.SendMsg(&pb.TopicEventResponse{Status: verdict})
	case method == pb.OnBulkTopicEventAlpha1 && a.onBulk != nil:
		request := new(pb.TopicEventBulkRequest)
		if err := stream.RecvMsg(request); err != nil {
			return err
		}
		return stream.SendMsg(a.onBulk(request))
	}
	return status.Error(codes.Unimplemented, "no such method")
}
