//go:build interop

package dapr

import (
	"maps"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"example.com/tribus/internal/door/dapr/runtimepb"
)

const daprService = "/dapr.proto.runtime.v1.Dapr/"

// dial connects to the sidecar's gRPC API.
func (s *sidecar) dial(t testing.TB) *grpc.ClientConn {
	conn, err := grpc.NewClient("127.0.0.1:"+s.grpcPort, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	must(t, err)
	t.Cleanup(func() { must(t, conn.Close()) })
	return conn
}

func (r *recorder) list(t testing.TB) *runtimepb.ListTopicSubscriptionsResponse {
	var list runtimepb.ListTopicSubscriptionsResponse
	must(t, protojson.Unmarshal([]byte(`{"subscriptions": `+r.subscriptions+`}`), &list))
	return &list
}

func (r *recorder) serveGRPC(t testing.TB) net.Addr {
	list := r.list(t)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		call := fields{}
		headers, _ := metadata.FromIncomingContext(stream.Context())
		call.setHeaders(headers)
		switch method, _ := grpc.MethodFromServerStream(stream); method {
		case runtimepb.ListTopicSubscriptions:
			return stream.SendMsg(list)
		case runtimepb.OnTopicEvent:
			var event runtimepb.TopicEventRequest
			if err := stream.RecvMsg(&event); err != nil {
				return err
			}
			a := r.recordEvent(call, &event)
			return a.send(stream, &runtimepb.TopicEventResponse{Status: a.grpcStatus()})
		case runtimepb.OnBulkTopicEvent:
			return r.recordGRPCBatch(call, stream)
		default:
			return status.Error(codes.Unimplemented, method)
		}
	}))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr()
}

func (r *recorder) recordEvent(delivery fields, event *runtimepb.TopicEventRequest) answer {
	delivery.set("route", event.GetPath())
	delivery.set("topic", event.GetTopic())
	delivery.set("pubsub", event.GetPubsubName())
	delivery.setEvent(&runtimepb.TopicEventBulkRequest_CloudEvent{
		Id: event.GetId(), Source: event.GetSource(), Type: event.GetType(), SpecVersion: event.GetSpecVersion(),
		DataContentType: event.GetDataContentType(), Data: event.GetData(), Extensions: event.GetExtensions(),
	})
	return r.record(delivery)
}

func (r *recorder) recordGRPCBatch(call fields, stream grpc.ServerStream) error {
	var batch runtimepb.TopicEventBulkRequest
	if err := stream.RecvMsg(&batch); err != nil {
		return err
	}
	call.set("route", batch.GetPath())
	call.setMessage("batch", &batch)
	call.remove("batch.entries")
	var last answer
	var reply runtimepb.TopicEventBulkResponse
	for _, entry := range batch.GetEntries() {
		delivery := maps.Clone(call)
		delivery.setMessage("entry", entry)
		delivery.remove("entry.cloudEvent")
		if event := entry.GetCloudEvent(); event != nil {
			delivery.setEvent(event)
		}
		if last = r.record(delivery); last.status != "" {
			reply.Statuses = append(reply.Statuses, &runtimepb.TopicEventBulkResponse_Entry{EntryId: entry.GetEntryId(), Status: last.grpcStatus()})
		}
	}
	return last.send(stream, &reply)
}

func (a answer) grpcStatus() runtimepb.Status {
	return runtimepb.Status(runtimepb.Status_value[a.status])
}

func (a answer) send(stream grpc.ServerStream, reply proto.Message) error {
	if a.code != 0 {
		return status.Error(codes.Code(a.code), "as the script says")
	}
	return stream.SendMsg(reply)
}

// openStreams makes a streaming subscription of each that the recorder lists.
func (r *recorder) openStreams(t testing.TB, s *sidecar) {
	conn := s.dial(t)
	for _, sub := range r.list(t).GetSubscriptions() {
		stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, daprService+"SubscribeTopicEventsAlpha1")
		must(t, err)
		must(t, stream.SendMsg(&runtimepb.SubscribeRequest{InitialRequest: &runtimepb.SubscribeRequest_Initial{
			PubsubName: sub.GetPubsubName(), Topic: sub.GetTopic(), Metadata: sub.GetMetadata(), DeadLetterTopic: sub.GetDeadLetterTopic(),
		}}))
		var response runtimepb.SubscribeResponse
		must(t, stream.RecvMsg(&response))
		go func() {
			for stream.RecvMsg(&response) == nil {
				event := response.GetEventMessage()
				// A stream has no routes, so its topic stands in for one.
				delivery := fields{}
				delivery.set("path", event.GetPath())
				event.Path = sub.GetTopic()
				verdict := &runtimepb.TopicEventResponse{Status: r.recordEvent(delivery, event).grpcStatus()}
				// If this fails, so does the next receive.
				_ = stream.SendMsg(&runtimepb.SubscribeRequest{EventProcessed: &runtimepb.SubscribeRequest_Processed{Id: event.GetId(), Status: verdict}})
			}
		}()
	}
}
