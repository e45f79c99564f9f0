package remote

import (
	"context"
	"fmt"
	"sync"

	"example.com/tribus/binder"
)

// maxTransactions is how many one client may have open. More are refused.
const maxTransactions = 4096

var errNoRoomForTransaction = fmt.Errorf("the client has %d transactions open, or %w", maxTransactions, errShuttingDown)

// A decided is a client's verdict, and the request that waits for it to be stored.
type decided struct {
	verdict binder.Verdict
	request uint64
}

func (p *peer) bindTransactions(ctx context.Context, config binder.TransactionConfig, check binder.CheckBack) (binder.TransactionProducer, error) {
	transactor, ok := p.binder.(binder.Transactor)
	if !ok {
		return nil, binder.Capabilities(0).Require(binder.Transactions)
	}
	return transactor.BindTransactions(ctx, config, check)
}

// bindQuestions puts a group's check-backs to the client.
func (p *peer) bindQuestions(ctx context.Context, id uint64, config binder.ConsumerConfig) (binder.Consumer, error) {
	group := binder.TransactionConfig{Destination: config.Destination, Group: config.Group}
	return p.bindTransactions(ctx, group, func(ctx context.Context, d *binder.Delivery) binder.Verdict {
		v, err := p.ask(ctx, id, d)
		if err != nil {
			return binder.Unknown
		}
		return outcomeAsAnswer[v.outcome]
	})
}

func (p *peer) prepare(f *frame) error {
	request, err := f.prepareRequest()
	if err != nil {
		return err
	}
	weight, err := p.takeRoom(f)
	if err != nil {
		return err
	}
	id, releaseRoom := f.id, sync.OnceFunc(func() { p.room.Release(weight) })
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.undecided[id] != nil:
		releaseRoom()
		return fmt.Errorf("%w: transaction %d exists", errProtocol, id)
	case !p.transactionRoom.TryAcquire(1):
		releaseRoom()
		p.answer(id, errNoRoomForTransaction)
	default:
		decisions := make(chan decided, 1)
		p.undecided[id] = decisions
		p.transacting.Go(func() {
			defer p.transactionRoom.Release(1)
			defer releaseRoom()
			p.transact(id, &request, releaseRoom, decisions)
			p.takeUndecided(id)
		})
	}
	return nil
}

// transact stands in for the client's local transaction, so that nobody is asked
// about it while the client is connected and at work on it.
func (p *peer) transact(id uint64, request *prepareRequest, releaseRoom func(), decisions <-chan decided) {
	var d decided
	producer, err := p.bindTransactions(p.link.alive, request.config, nil)
	if err == nil {
		err = producer.PublishIf(p.link.alive, &request.message, func(ctx context.Context) binder.Verdict {
			// The client's transaction may publish too, and so needs the room.
			request.message = binder.Message{}
			releaseRoom()
			p.answer(id)
			select {
			case d = <-decisions:
			case <-ctx.Done():
			}
			return d.verdict
		})
	}
	if err != nil {
		p.answer(id, err)
	} else if d.request != noAnswer {
		p.answer(d.request)
	}
}

func (p *peer) decide(f *frame) error {
	d, err := f.decision()
	if err != nil {
		return err
	}
	if decisions := p.takeUndecided(d.transaction); decisions != nil {
		decisions <- decided{d.verdict, f.id}
	}
	return nil
}

func (p *peer) takeUndecided(id uint64) chan<- decided {
	p.mu.Lock()
	defer p.mu.Unlock()
	decisions := p.undecided[id]
	delete(p.undecided, id)
	return decisions
}
