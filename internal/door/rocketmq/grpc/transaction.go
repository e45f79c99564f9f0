package grpc

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
)

func transactionID(half broker.Handle) string { return strconv.FormatInt(int64(half), 10) }

// endTransaction says OK only for a verdict that is known to be the one in force, since a producer that
// is told so takes its message to be delivered, or to be dropped.
func (s *Server) endTransaction(_ context.Context, r *pb.EndTransactionRequest) error {
	id, err := strconv.ParseInt(r.TransactionId, 10, 64)
	half := broker.Handle(id)
	if place, found := s.model.Broker.Resolve(half); err != nil || !found || !place.Held || place.Topic.Name() != r.Topic.GetName() {
		return refuse(pb.Code_INVALID_TRANSACTION_ID, "the transaction id %.32q is not one that a send to %.255q returned", r.TransactionId, r.Topic.GetName())
	}
	commit := r.Resolution == pb.TransactionResolution_COMMIT
	if !commit && r.Resolution != pb.TransactionResolution_ROLLBACK {
		return nil
	}
	if err := s.decide(half, r.Topic.GetName(), commit); !errors.Is(err, broker.ErrNoMessage) {
		return err
	}

	s.model.Broker.Sync() // The first verdict may be applied, and not yet noted.
	var outcome string
	switch committed, known := s.verdicts.find(half); {
	case !known:
		outcome = "ended by an earlier verdict, or set aside in " + model.UnresolvedTopic
	case committed == commit:
		return nil // A producer and its checker often both answer, and neither has failed.
	case committed:
		outcome = "committed"
	default:
		outcome = "rolled back"
	}
	// Clients only log what comes of a checker's answer.
	s.logger.Warn("refused a late verdict on a transaction", "topic", r.Topic.GetName(), "transaction", id, "verdict", r.Resolution.String(), "already", outcome)
	return refuse(pb.Code_INVALID_TRANSACTION_ID, "this verdict has no effect: the transaction was already %s", outcome)
}

// decide notes a verdict that takes effect, before any later batch is done.
func (s *Server) decide(half broker.Handle, producerGroup string, commit bool) error {
	batch := s.model.Broker.NewBatch()
	if err := s.model.EndTransaction(batch, half, producerGroup, commit); err != nil {
		return err
	}
	outcome := make(chan error, 1)
	batch.Submit(func() {
		err := batch.Results()[0].Err
		if err == nil {
			s.verdicts.note(half, commit)
		}
		outcome <- err
	})
	return <-outcome
}

// minKeptVerdicts is how many of the latest verdicts are sure to be found. At most twice as many are kept.
const minKeptVerdicts = 1 << 16

// verdicts says which recent transactions were committed. The broker keeps only that they have ended.
type verdicts struct {
	mu           sync.Mutex
	newer, older map[broker.Handle]bool
}

func (vs *verdicts) note(half broker.Handle, committed bool) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if vs.newer == nil || len(vs.newer) == minKeptVerdicts {
		vs.newer, vs.older = map[broker.Handle]bool{}, vs.newer
	}
	vs.newer[half] = committed
}

func (vs *verdicts) find(half broker.Handle) (committed, known bool) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if committed, known = vs.newer[half]; !known {
		committed, known = vs.older[half]
	}
	return committed, known
}
