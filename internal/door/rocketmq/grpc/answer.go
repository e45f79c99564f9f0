package grpc

import (
	"cmp"
	"context"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/grpc/pb"
)

// maxAckEntries keeps the response to a request from being many times its size.
const maxAckEntries = 4096

// leases returns nil for a group that has popped nothing.
func (s *Server) leases(topic, group *pb.Resource) (*broker.Group, error) {
	if g := s.model.Leases(topic.GetName(), group.GetName()); g != nil {
		return g, nil
	}
	err := s.model.Refresh(nil)
	return s.model.Leases(topic.GetName(), group.GetName()), err
}

func (s *Server) ack(_ context.Context, r *pb.AckMessageRequest) *pb.AckMessageResponse {
	if len(r.Entries) == 0 || len(r.Entries) > maxAckEntries {
		return &pb.AckMessageResponse{Status: statusOf(refuse(pb.Code_BAD_REQUEST, "an ack has 1 to %d entries", maxAckEntries))}
	}
	g, err := s.leases(r.Topic, r.Group)
	if err != nil {
		return &pb.AckMessageResponse{Status: statusOf(err)}
	}
	handles := make([]string, len(r.Entries))
	for i, entry := range r.Entries {
		handles[i] = entry.ReceiptHandle
	}
	entries := make([]*pb.AckMessageResultEntry, len(handles))
	for i, err := range s.receipts.Ack(g, handles) {
		entries[i] = &pb.AckMessageResultEntry{MessageId: r.Entries[i].MessageId, ReceiptHandle: handles[i], Status: statusOf(err)}
	}
	return &pb.AckMessageResponse{Status: overall(entries), Entries: entries}
}

// changeInvisibleDuration is also how a push consumer asks for a retry.
func (s *Server) changeInvisibleDuration(_ context.Context, r *pb.ChangeInvisibleDurationRequest) *pb.ChangeInvisibleDurationResponse {
	changed, err := s.changeLease(r)
	// Clients take the response's handle even from a refusal, so that must leave them the one they had.
	return &pb.ChangeInvisibleDurationResponse{Status: statusOf(err), ReceiptHandle: cmp.Or(changed, r.ReceiptHandle)}
}

func (s *Server) changeLease(r *pb.ChangeInvisibleDurationRequest) (handle string, _ error) {
	if r.Suspend {
		return "", refuse(pb.Code_UNSUPPORTED, "suspend is not supported")
	}
	invisible, err := invisibleTime(r.InvisibleDuration, 0)
	if err != nil {
		return "", err
	}
	g, err := s.leases(r.Topic, r.Group)
	if err != nil {
		return "", err
	}
	return s.receipts.Change(g, r.ReceiptHandle, invisible)
}

func (s *Server) forwardToDeadLetters(_ context.Context, r *pb.ForwardMessageToDeadLetterQueueRequest) error {
	g, err := s.leases(r.Topic, r.Group)
	if err != nil {
		return err
	}
	return s.receipts.DeadLetter(g, r.ReceiptHandle)
}
