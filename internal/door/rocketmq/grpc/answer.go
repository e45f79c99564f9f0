package grpc

import (
	"cmp"
	"context"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/grpc/pb"
)

// maxAckEntries keeps the response to a request from being many times its size.
const maxAckEntries = 4096

func (s *Server) leases(topic, group *pb.Resource) *broker.Group {
	return s.model.Leases(topic.GetName(), group.GetName())
}

func (s *Server) ack(_ context.Context, r *pb.AckMessageRequest) *pb.AckMessageResponse {
	if len(r.Entries) == 0 || len(r.Entries) > maxAckEntries {
		return &pb.AckMessageResponse{Status: statusOf(refuse(pb.Code_BAD_REQUEST, "an ack has 1 to %d entries", maxAckEntries))}
	}
	handles := make([]string, len(r.Entries))
	for i, entry := range r.Entries {
		handles[i] = entry.ReceiptHandle
	}
	entries := make([]*pb.AckMessageResultEntry, len(handles))
	for i, err := range s.receipts.Ack(s.leases(r.Topic, r.Group), handles) {
		entries[i] = &pb.AckMessageResultEntry{MessageId: r.Entries[i].MessageId, ReceiptHandle: handles[i], Status: statusOf(err)}
	}
	return &pb.AckMessageResponse{Status: overall(entries), Entries: entries}
}

// changeInvisibleDuration is also how a push consumer asks for a retry.
func (s *Server) changeInvisibleDuration(_ context.Context, r *pb.ChangeInvisibleDurationRequest) *pb.ChangeInvisibleDurationResponse {
	invisible, err := invisibleTime(r.InvisibleDuration, 0)
	// Clients take the response's handle even from a refusal, so that must leave them the one they had.
	handle := r.ReceiptHandle
	if r.Suspend {
		err = refuse(pb.Code_UNSUPPORTED, "suspend is not supported")
	} else if err == nil {
		var changed string
		changed, err = s.receipts.Change(s.leases(r.Topic, r.Group), handle, invisible)
		handle = cmp.Or(changed, handle)
	}
	return &pb.ChangeInvisibleDurationResponse{Status: statusOf(err), ReceiptHandle: handle}
}

func (s *Server) forwardToDeadLetters(_ context.Context, r *pb.ForwardMessageToDeadLetterQueueRequest) error {
	return s.receipts.DeadLetter(s.leases(r.Topic, r.Group), r.ReceiptHandle)
}
