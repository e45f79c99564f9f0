package grpc

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
)

// Upstream's limits on a receive.
const (
	maxBatchMessages = 32
	maxWait          = 20 * time.Second
	minInvisible     = 10 * time.Second
	maxInvisible     = 12 * time.Hour
)

const (
	// maxBatchBytes makes a message that may be too large for its client travel alone.
	maxBatchBytes = 2 << 20
	// answerTime is what a wait leaves of a call's deadline, for the sync and the way back.
	answerTime = 1500 * time.Millisecond
)

// handout is the leases that one receive got.
type handout struct {
	group   *broker.Group
	handles []string
}

func (s *Server) receive(_ any, stream grpc.ServerStream) error {
	r, ctx := new(pb.ReceiveMessageRequest), stream.Context()
	if err := stream.RecvMsg(r); err != nil {
		return err
	}
	pop, err := s.popFor(ctx, r)
	if err != nil {
		return sendStatus(stream, err)
	}
	if lost := s.sessions.newest(ctx).repeats(pop.Topic, r.AttemptId); lost.group != nil {
		s.receipts.Retry(lost.group, lost.handles)
	}

	waiting, stopWaiting := context.WithTimeout(ctx, s.waitFor(ctx, r))
	defer stopWaiting()
	defer context.AfterFunc(s.stopping, stopWaiting)()
	var deliveries []broker.Delivery
	g, err := s.model.Pop(waiting, pop, func(d *broker.Delivery) error {
		deliveries = append(deliveries, broker.Delivery{Record: keep(d.Record), Attempt: d.Attempt})
		return nil
	})
	if err != nil {
		return sendStatus(stream, err)
	} else if len(deliveries) == 0 {
		return sendStatus(stream, errNoMessage)
	}

	// The client may have opened another session during the wait.
	session := s.sessions.newest(ctx)
	var holder model.Peer
	if r.AutoRenew && session != nil {
		holder = session
	}
	out := handout{group: g}
	for _, d := range deliveries {
		out.handles = append(out.handles, s.receipts.Issue(g, d.Seq, d.Attempt, holder))
	}
	if err := ctx.Err(); err != nil {
		s.receipts.HandBack(g, out.handles)
		return err
	}
	session.remember(pop.Topic, r.AttemptId, out)
	if err = sendMessages(stream, r.MessageQueue.Topic, deliveries, out, pop.Invisible); err != nil {
		// Clients use nothing from a stream that did not end well.
		s.receipts.Retry(g, out.handles)
	}
	return err
}

var errNoMessage = refuse(pb.Code_MESSAGE_NOT_FOUND, "no new message")

func (s *Server) popFor(ctx context.Context, r *pb.ReceiveMessageRequest) (model.Pop, error) {
	t, err := s.topic(r.MessageQueue.GetTopic())
	p := model.Pop{
		Topic: t.Name, Group: r.Group.GetName(), AwaitTopic: true,
		MaxMessages: min(int(r.BatchSize), maxBatchMessages), MaxBytes: maxBatchBytes, Invisible: model.RenewedLease,
	}
	if err = cmp.Or(err, checkGroup(r.Group)); err != nil {
		return p, err
	}
	if p.MaxMessages < 1 {
		return p, refuse(pb.Code_BAD_REQUEST, "batch_size must be at least 1")
	}
	if !r.AutoRenew {
		if p.Invisible, err = invisibleTime(r.InvisibleDuration, minInvisible); err != nil {
			return p, err
		}
	}
	subscription := s.sessions.newest(ctx).subscribes(t.Name, r.FilterExpression)
	p.Filter = subscription.Filter
	return p, subscription.Err
}

// invisibleTime refuses in the words that programs look for.
func invisibleTime(asked *durationpb.Duration, least time.Duration) (time.Duration, error) {
	d := asked.AsDuration()
	if d < least {
		return 0, refuse(pb.Code_ILLEGAL_INVISIBLE_TIME, "the invisibleTime is too small: the least is %v", least)
	} else if d > maxInvisible {
		return 0, refuse(pb.Code_ILLEGAL_INVISIBLE_TIME, "the invisibleTime is too large: the most is %v", maxInvisible)
	}
	return d, nil
}

// waitFor returns how long a receive waits for its first message. Older clients give only a deadline,
// which is the wait that they want plus their request timeout.
func (s *Server) waitFor(ctx context.Context, r *pb.ReceiveMessageRequest) time.Duration {
	wait := min(cmp.Or(r.LongPollingTimeout.AsDuration(), maxWait), maxWait)
	if deadline, limited := ctx.Deadline(); limited {
		left, spare := time.Until(deadline), answerTime
		if session := s.sessions.newest(ctx); session != nil && r.LongPollingTimeout.AsDuration() == 0 {
			spare = max(spare, time.Duration(session.requestTimeout.Load())/2)
		}
		wait = min(wait, max(left-spare, left/2))
	}
	return wait
}

func sendStatus(stream grpc.ServerStream, err error) error {
	return stream.SendMsg(&pb.ReceiveMessageResponse{Content: &pb.ReceiveMessageResponse_Status{Status: statusOf(err)}})
}

// sendMessages inflates one body at a time.
func sendMessages(stream grpc.ServerStream, topic *pb.Resource, deliveries []broker.Delivery, out handout, invisible time.Duration) error {
	if err := sendStatus(stream, nil); err != nil {
		return err
	}
	local, _ := addresses(stream.Context())
	for i, d := range deliveries {
		m := delivered(topic, d.Record, out.group.Topic().Handle(d.Seq), local)
		system := m.SystemProperties
		system.ReceiptHandle, system.DeliveryAttempt, system.InvisibleDuration = &out.handles[i], new(int32(d.Attempt)), durationpb.New(invisible)
		if err := stream.SendMsg(&pb.ReceiveMessageResponse{Content: &pb.ReceiveMessageResponse_Message{Message: m}}); err != nil {
			return err
		}
	}
	return stream.SendMsg(&pb.ReceiveMessageResponse{Content: &pb.ReceiveMessageResponse_DeliveryTimestamp{DeliveryTimestamp: timestamppb.Now()}})
}
