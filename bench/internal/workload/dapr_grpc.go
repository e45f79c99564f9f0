package workload

import (
	"context"
	"net"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
)

// daprGRPC has no bulk form.
type daprGRPC struct{}

// encoded is a gRPC codec for messages that are already bytes.
type encoded struct{}

func (encoded) Name() string                  { return "proto" }
func (encoded) Marshal(v any) ([]byte, error) { return v.([]byte), nil }

func (encoded) Unmarshal(data []byte, v any) error {
	*v.(*[]byte) = data
	return nil
}

func appendProtoField(dst []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), value)
}

// componentAndTopic starts both a subscription and a request to publish.
func componentAndTopic() []byte {
	return appendProtoField(appendProtoField(nil, 1, []byte(daprComponent)), 2, []byte(daprTopic))
}

func (daprGRPC) serve(ctx context.Context, listener net.Listener, _ bool, delivered func([]byte)) error {
	handle := func(_ any, stream grpc.ServerStream) error {
		var request []byte
		if err := stream.RecvMsg(&request); err != nil {
			return err
		}
		switch method, _ := grpc.MethodFromServerStream(stream); strings.TrimPrefix(method, "/dapr.proto.runtime.v1.AppCallback/") {
		case "OnTopicEvent":
			delivered(request)
			return stream.SendMsg([]byte{})
		case "ListTopicSubscriptions":
			return stream.SendMsg(appendProtoField(nil, 1, componentAndTopic()))
		}
		return status.Error(codes.Unimplemented, "the application only subscribes")
	}
	app := grpc.NewServer(grpc.ForceServerCodec(encoded{}), grpc.UnknownServiceHandler(handle), grpc.NumStreamWorkers(64))
	context.AfterFunc(ctx, app.Stop)
	return app.Serve(listener)
}

// dial shares one connection among a trial's publishers, as an SDK's client does among its callers.
func (daprGRPC) dial(ctx context.Context, t *Trial, _ bool) (func(from, to int) error, error) {
	if t.sidecar == nil {
		conn, err := grpc.NewClient(t.DaprGRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultCallOptions(grpc.ForceCodec(encoded{})))
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = conn.Close() })
		t.sidecar = conn
	}
	common := appendProtoField(componentAndTopic(), 4, []byte("application/json"))
	return func(from, _ int) error {
		request := appendProtoField(common[:len(common):len(common)], 3, appendOrder(make([]byte, 0, smallBytes), from))
		return t.sidecar.Invoke(ctx, "/dapr.proto.runtime.v1.Dapr/PublishEvent", request, new([]byte))
	}, nil
}
