package grpc

import (
	"context"
	"errors"
	"strconv"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
)

func transactionID(half broker.Handle) string { return strconv.FormatInt(int64(half), 10) }

// endTransaction says OK only for a verdict that is known to be the one in force, since a producer that
// is told so takes its message to be delivered, or to be dropped.
func (s *Server) endTransaction(ctx context.Context, r *pb.EndTransactionRequest) error {
	id, parseErr := strconv.ParseInt(r.TransactionId, 10, 64)
	half := broker.Handle(id)
	if err := s.model.Confirm(func() error {
		if place, found := s.model.Broker.Resolve(half); parseErr != nil || !found || !place.Held || place.Topic.Name() != r.Topic.GetName() {
			return refuse(pb.Code_INVALID_TRANSACTION_ID, "the transaction id %.32q is not one that a send to %.255q returned", r.TransactionId, r.Topic.GetName())
		}
		return nil
	}); err != nil {
		return err
	}
	verdict, isVerdict := verdicts[r.Resolution]
	if !isVerdict {
		return nil
	}
	if err := s.model.Decide(half, r.Topic.GetName(), verdict); !errors.Is(err, broker.ErrNoMessage) {
		return err
	}

	var outcome string
	switch s.model.OutcomeOf(ctx, half) {
	case verdict:
		return nil // A producer and its checker often both answer, and neither has failed.
	case model.Committed:
		outcome = "committed"
	case model.RolledBack:
		outcome = "rolled back"
	default:
		outcome = "ended by an earlier verdict, or set aside in " + model.UnresolvedTopic
	}
	// Clients only log what comes of a checker's answer.
	s.logger.Warn("refused a late verdict on a transaction", "topic", r.Topic.GetName(), "transaction", id, "verdict", r.Resolution.String(), "already", outcome)
	return refuse(pb.Code_INVALID_TRANSACTION_ID, "this verdict has no effect: the transaction was already %s", outcome)
}

var verdicts = map[pb.TransactionResolution]model.Outcome{pb.TransactionResolution_COMMIT: model.Committed, pb.TransactionResolution_ROLLBACK: model.RolledBack}
