package app

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"sync"

	"google.golang.org/grpc"

	"example.com/tribus/internal/door/dapr/runtimepb"
)

// attemptExtension stands in for the attempt header, as a stream's messages have
// no headers.
const attemptExtension = "tribusattempt"

var errStreamEnded = unreachable(errors.New("its stream has ended"))

// A Stream is the Receiver of an app that subscribes over a gRPC stream.
type Stream struct {
	stream grpc.ServerStream
	// sending holds an element while nothing else may be sent, as is so until Run.
	sending chan struct{}
	ended   chan struct{}

	mu      sync.Mutex
	pending map[string]*pendingEvent // by CloudEvent id, which is all an answer has
}

type pendingEvent struct {
	answer chan runtimepb.Status
	done   chan struct{}
}

// NewStream takes over a stream whose initial request has been read.
func NewStream(stream grpc.ServerStream) *Stream {
	s := &Stream{stream: stream, sending: make(chan struct{}, 1), ended: make(chan struct{}), pending: make(map[string]*pendingEvent)}
	s.sending <- struct{}{}
	return s
}

// Run confirms the subscription, and reads the app's answers until the stream
// ends. It returns nil if the app ended it in good order.
func (s *Stream) Run() error {
	defer close(s.ended)
	if err := s.stream.SendMsg(&runtimepb.SubscribeResponse{InitialResponse: new(runtimepb.Empty)}); err != nil {
		return err
	}
	<-s.sending

	for {
		var request runtimepb.SubscribeRequest
		if err := s.stream.RecvMsg(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		processed := request.GetEventProcessed()
		if processed == nil {
			return errors.New("duplicate initial request received")
		}
		s.mu.Lock()
		if p := s.pending[processed.GetId()]; p != nil && len(p.answer) == 0 {
			p.answer <- processed.GetStatus().GetStatus()
		}
		s.mu.Unlock()
	}
}

// Deliver implements [Receiver].
func (s *Stream) Deliver(ctx context.Context, e *Event) error {
	request, err := topicEventRequest(e)
	if err != nil {
		return err
	}
	request.Id = cmp.Or(request.Id, e.ID) // Java answers no event without one.
	if e.Attempt > 1 {
		request.Extensions = appendExtension(request.Extensions, []byte(attemptExtension), strconv.AppendInt(nil, int64(e.Attempt), 10))
	}

	p, err := s.claim(ctx, request.Id)
	if err != nil {
		return err
	}
	defer s.release(request.Id, p)
	if err := s.send(ctx, request); err != nil {
		return err
	}
	select {
	case answer := <-p.answer:
		return grpcVerdict(answer)
	case <-ctx.Done():
		return noAnswer(ctx, nil)
	case <-s.ended:
		if len(p.answer) > 0 {
			return grpcVerdict(<-p.answer)
		}
		return ErrInterrupted
	}
}

// claim waits until no other event with that id is pending. Publishers choose
// ids, and an answer must not settle the wrong message.
func (s *Stream) claim(ctx context.Context, id string) (*pendingEvent, error) {
	p := &pendingEvent{answer: make(chan runtimepb.Status, 1), done: make(chan struct{})}
	for {
		s.mu.Lock()
		other := s.pending[id]
		if other == nil {
			s.pending[id] = p
		}
		s.mu.Unlock()
		if other == nil {
			return p, nil
		}
		select {
		case <-other.done:
		case <-ctx.Done():
			return nil, noAnswer(ctx, nil)
		}
	}
}

func (s *Stream) release(id string, p *pendingEvent) {
	s.mu.Lock()
	delete(s.pending, id)
	s.mu.Unlock()
	close(p.done)
}

func (s *Stream) send(ctx context.Context, request *runtimepb.TopicEventRequest) error {
	select {
	case s.sending <- struct{}{}:
		defer func() { <-s.sending }()
	case <-s.ended:
	case <-ctx.Done():
		return noAnswer(ctx, nil)
	}
	select {
	case <-s.ended:
		return errStreamEnded
	default:
	}
	if s.stream.SendMsg(&runtimepb.SubscribeResponse{EventMessage: request}) != nil {
		return errStreamEnded
	}
	return nil
}
