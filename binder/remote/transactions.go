package remote

import (
	"cmp"
	"context"
	"errors"

	"example.com/tribus/binder"
)

// The broker's questions come as deliveries, and the answers go as their outcomes.
var errRolledBack = errors.New("rolled back")

func answerAsOutcome(v binder.Verdict) error {
	switch v {
	case binder.Commit:
		return nil
	case binder.Rollback:
		return errRolledBack
	default:
		return binder.ErrHandedBack
	}
}

var outcomeAsAnswer = [...]binder.Verdict{acknowledged: binder.Commit, failed: binder.Rollback, handedBack: binder.Unknown}

// maxChecks is how many check-backs a producer runs at once.
const maxChecks = 8

type transactions struct {
	binder.Consumer // of the broker's questions
	binder          *Binder
	config          binder.TransactionConfig
}

// BindTransactions implements [binder.Transactor].
func (b *Binder) BindTransactions(ctx context.Context, config binder.TransactionConfig, check binder.CheckBack) (binder.TransactionProducer, error) {
	questions := binder.ConsumerConfig{Destination: config.Destination, Group: config.Group, Concurrency: maxChecks}
	consumer, err := b.bind(ctx, kindAnswer, questions, func(ctx context.Context, d *binder.Delivery) error {
		return answerAsOutcome(check(ctx, d))
	})
	if err != nil {
		return nil, err
	}
	return &transactions{consumer, b, config}, nil
}

// PublishIf implements [binder.TransactionProducer]. If the connection is lost, the
// context of local is cancelled, since the broker may then ask another producer.
func (x *transactions) PublishIf(ctx context.Context, m *binder.Message, local func(context.Context) binder.Verdict) error {
	if !fitsFrame(m) {
		return errTooLarge
	}
	s, err := x.binder.session(ctx)
	if err != nil {
		return err
	}
	id, reply := s.results.expect()
	refusals, err := s.call(ctx, kindPrepare, id, reply, prepareRequest{x.config, *m}.append)
	if err = cmp.Or(err, refusals.First()); err != nil {
		s.link.send(kindDecide, noAnswer, decision{id, binder.Rollback}.append) // The server may be storing it still.
		return err
	}

	verdict := binder.Unknown
	defer func() { // Even after a panic, or the server would wait for ever.
		if verdict > binder.Rollback {
			verdict = binder.Unknown
		}
		decided, reply := s.results.expect()
		s.link.send(kindDecide, decided, decision{id, verdict}.append)
		waiting, cancel := s.whileAlive(ctx)
		defer cancel()
		s.results.await(waiting, decided, reply)
	}()
	running, cancel := s.whileAlive(ctx)
	defer cancel()
	verdict = local(running)
	return nil
}

// whileAlive returns a context that also ends with the link.
func (s *session) whileAlive(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := context.AfterFunc(s.link.alive, func() { cancel(errLost) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
