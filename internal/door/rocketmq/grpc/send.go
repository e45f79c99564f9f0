package grpc

import (
	"context"
	"hash/crc32"
	"math"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
)

func (s *Server) send(ctx context.Context, r *pb.SendMessageRequest) *pb.SendMessageResponse {
	t, prepared, err := s.prepare(ctx, r.Messages)
	if err != nil {
		return &pb.SendMessageResponse{Status: statusOf(err)}
	}
	batch := s.model.Broker.NewBatch()
	shared := t.WriteQueue(anyQueue)
	for i, m := range r.Messages {
		q := shared
		if group := m.SystemProperties.GetMessageGroup(); group != "" {
			q = t.WriteQueue(int(crc32.ChecksumIEEE([]byte(group)) & math.MaxInt32))
		}
		prepared[i].AddTo(batch, &t, q)
		if prepared[i].Half() {
			s.sessions.newest(ctx).produces(t.Name)
		}
	}
	_ = batch.Commit() // Each entry tells of its own failure.

	entries := make([]*pb.SendResultEntry, len(prepared))
	for i, result := range batch.Results() {
		p := &prepared[i]
		entry := &pb.SendResultEntry{Status: statusOf(result.Err), MessageId: string(p.UniqueKey), Offset: int64(result.Offset)}
		if stored := result.Err == nil && !result.Duplicate; stored && p.Half() {
			entry.TransactionId = transactionID(result.Handle)
		} else if stored && p.Recallable {
			entry.RecallHandle = s.model.RecallTicket(&t, p).Handle(result.Handle)
		}
		entries[i] = entry
	}
	return &pb.SendMessageResponse{Status: overall(entries), Entries: entries}
}

// prepare checks every message of a batch before it makes their topic.
func (s *Server) prepare(ctx context.Context, messages []*pb.Message) (t model.Topic, prepared []model.Prepared, err error) {
	if len(messages) == 0 {
		return t, nil, refuse(pb.Code_MESSAGE_CORRUPTED, "the request has no message")
	}
	if t, err = s.topic(messages[0].Topic); err != nil {
		return t, nil, err
	}
	_, from := addresses(ctx)
	var scratch []byte
	bytes := 0
	for _, m := range messages {
		if m.Topic.GetName() != t.Name {
			return t, nil, refuse(pb.Code_MESSAGE_CORRUPTED, "the messages of a batch must share their topic")
		}
		o, err := outgoing(m, from)
		if err != nil {
			return t, nil, err
		}
		if bytes += len(o.Body); bytes > maxRequestBytes {
			return t, nil, refuse(pb.Code_MESSAGE_BODY_TOO_LARGE, "the bodies of a batch may inflate to %d bytes", maxRequestBytes)
		}
		p, err := s.model.Prepare(&scratch, &o)
		if err != nil {
			return t, nil, err
		}
		prepared = append(prepared, p)
	}
	t, err = s.model.Destination(t.Name, 0)
	return t, prepared, err
}

func (s *Server) recall(_ context.Context, r *pb.RecallMessageRequest) *pb.RecallMessageResponse {
	id, err := s.model.Recall(r.Topic.GetName(), r.RecallHandle)
	return &pb.RecallMessageResponse{Status: statusOf(err), MessageId: text([]byte(id))}
}
