package dapr

import (
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"example.com/tribus/internal/door/dapr/app"
	"example.com/tribus/internal/door/dapr/resource"
	"example.com/tribus/internal/door/dapr/runtimepb"
)

// errComeBack has a code on which the SDKs subscribe again.
var errComeBack = status.Error(codes.Unavailable, errRetired.Error())

// subscribeGRPC serves a streaming subscription. Only its return interrupts a
// read or write of the stream, so those are left to other goroutines.
func (s *Server) subscribeGRPC(_ any, stream grpc.ServerStream) error {
	if err := s.admitGRPC(stream.Context(), api{"subscribe", "v1alpha1"}); err != nil {
		return err
	}
	var request runtimepb.SubscribeRequest
	result := make(chan error, 1)
	go func() { result <- stream.RecvMsg(&request) }()
	select {
	case err := <-result:
		if err != nil {
			return err
		}
	case <-s.subscribing.Done():
		return errComeBack
	}

	receiver := app.NewStream(stream)
	courier, err := s.subscribeStream(request.GetInitialRequest(), receiver)
	if err != nil {
		return err
	}
	defer courier.taking.end()
	go func() { result <- receiver.Run() }()
	select {
	case err := <-result:
		return err
	case <-courier.closed:
	case <-courier.component.handling.Done():
	}
	return errComeBack
}

func (s *Server) subscribeStream(r *runtimepb.SubscribeRequest_Initial, receiver *app.Stream) (*courier, error) {
	switch {
	case r == nil:
		return nil, errors.New("initial request is required")
	case r.GetPubsubName() == "":
		return nil, errors.New("pubsubName is required")
	case r.GetTopic() == "":
		return nil, errors.New("topic is required")
	}
	c, refusal := s.component(r.GetPubsubName(), nil)
	if refusal != nil {
		return nil, refusal.asGRPC()
	}
	sub := newSubscription(resource.Subscription{
		PubSub: c.Name, Topic: r.GetTopic(), Metadata: r.GetMetadata(), DeadLetterTopic: r.GetDeadLetterTopic(), Rules: []resource.Rule{{Path: "/"}},
	}, streaming)
	if err := c.checkSubscribe(sub); err != nil {
		return nil, status.Error(codes.PermissionDenied, err.Error())
	}
	courier, err := newCourier(&s.opts, c, sub, destination{Receiver: receiver})
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	switch err := courier.start(); {
	case errors.Is(err, errors.ErrUnsupported):
		return nil, status.Error(codes.InvalidArgument, err.Error())
	case err != nil:
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return courier, nil
}
