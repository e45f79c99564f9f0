package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"example.com/tribus/binder"
	"example.com/tribus/binder/internal/running"
)

// What one client may have in hand. At the limits on publishes the server stops
// reading, and at the one on consumers it refuses.
const (
	maxPublishes    = 1024
	maxPublishBytes = 64 << 20
	maxConsumers    = 4096
	maxProducers    = 4096 // remembered; more are bound again when used
)

var errUndeliverable = errors.New("the message is too large to send to a remote consumer")

// A peer is the server's side of one client's connection.
type peer struct {
	binder   binder.Binder
	link     *link
	verdicts replies[verdict]

	publishes *running.Pool[publishJob]
	room      *semaphore.Weighted // taken for each publish until it is answered
	consuming sync.WaitGroup

	transactionRoom *semaphore.Weighted
	transacting     sync.WaitGroup

	mu        sync.Mutex
	producers map[binder.ProducerConfig]binder.Producer
	consumers map[uint64]context.CancelFunc
	undecided map[uint64]chan<- decided
	draining  bool
}

type publishJob struct {
	publishRequest
	id     uint64
	weight int64
}

func newPeer(b binder.Binder, l *link) *peer {
	p := &peer{
		binder: b, link: l, room: semaphore.NewWeighted(maxPublishBytes),
		producers: make(map[binder.ProducerConfig]binder.Producer), consumers: make(map[uint64]context.CancelFunc),
		transactionRoom: semaphore.NewWeighted(maxTransactions), undecided: make(map[uint64]chan<- decided),
	}
	p.publishes = running.NewPool(maxPublishes, maxPublishes, p.answerPublish)
	return p
}

// serve returns why the link ended, once nothing of the client's still runs.
func (p *peer) serve() error {
	err := p.link.serve(p.handle)
	p.publishes.Close()
	p.consuming.Wait()
	p.transacting.Wait()
	return err
}

// drain stops the consumers, the transactions and the publishes in that order, since
// each may start the next.
func (p *peer) drain(ctx context.Context) {
	defer context.AfterFunc(ctx, func() { p.link.fail(errShuttingDown) })()
	p.mu.Lock()
	p.draining = true
	for _, stop := range p.consumers {
		stop()
	}
	p.mu.Unlock()
	p.consuming.Wait()
	// These fail only if there is nobody left to answer.
	_ = p.transactionRoom.Acquire(p.link.alive, maxTransactions)
	_ = p.room.Acquire(p.link.alive, maxPublishBytes)
	p.link.flushAndEnd(errShuttingDown)
}

func (p *peer) handle(f frame) error {
	switch f.kind {
	case kindPublish:
		request, err := f.publishRequest()
		if err != nil {
			return err
		}
		weight, err := p.takeRoom(&f)
		if err != nil {
			return err
		}
		p.publishes.Add(publishJob{request, f.id, weight})
		return nil
	case kindVerdict:
		v, err := f.verdict()
		if err == nil {
			p.verdicts.answer(f.id, v)
		}
		return err
	case kindPrepare:
		return p.prepare(&f)
	case kindDecide:
		return p.decide(&f)
	case kindSubscribe, kindAnswer:
		config, err := f.subscription()
		if err != nil {
			return err
		}
		if f.kind == kindAnswer {
			return p.subscribe(f.id, config, p.bindQuestions)
		}
		return p.subscribe(f.id, config, p.bindConsumer)
	case kindUnsubscribe:
		p.mu.Lock()
		defer p.mu.Unlock()
		if stop := p.consumers[f.id]; stop != nil {
			stop()
		}
		return f.end()
	default:
		return f.malformed()
	}
}

// takeRoom bounds both the count and the bytes of publishes, with one semaphore.
func (p *peer) takeRoom(f *frame) (weight int64, err error) {
	weight = int64(min(max(f.size, maxPublishBytes/maxPublishes), maxPublishBytes))
	return weight, p.room.Acquire(p.link.alive, weight)
}

func (p *peer) answer(id uint64, errs ...error) {
	p.link.send(kindResult, id, func(dst []byte) []byte { return appendResult(dst, errs) })
}

func (p *peer) answerPublish(job publishJob) {
	defer p.room.Release(job.weight)
	producer, err := p.producer(job.config)
	if err != nil {
		p.answer(job.id, running.FailAll(max(len(job.messages), 1), err)...)
		return
	}
	p.answer(job.id, producer.PublishAll(p.link.alive, job.messages)...)
}

func (p *peer) producer(config binder.ProducerConfig) (binder.Producer, error) {
	p.mu.Lock()
	producer := p.producers[config]
	p.mu.Unlock()
	if producer != nil {
		return producer, nil
	}
	producer, err := p.binder.BindProducer(p.link.alive, config)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.producers) == maxProducers {
		clear(p.producers)
	}
	p.producers[config] = producer
	return producer, nil
}

// A bindFunc binds a consumer whose deliveries go to the client under id.
type bindFunc func(ctx context.Context, id uint64, config binder.ConsumerConfig) (binder.Consumer, error)

func (p *peer) subscribe(id uint64, config binder.ConsumerConfig, bind bindFunc) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.consumers[id] != nil:
		return fmt.Errorf("%w: consumer %d exists", errProtocol, id)
	case p.draining:
		p.answer(id, errShuttingDown)
	case len(p.consumers) == maxConsumers:
		p.answer(id, fmt.Errorf("a client may have at most %d consumers", maxConsumers))
	default:
		wanted, stop := context.WithCancel(p.link.alive)
		p.consumers[id] = stop
		p.consuming.Go(func() {
			defer stop()
			p.consume(wanted, id, config, bind)
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.consumers, id)
		})
	}
	return nil
}

func (p *peer) consume(wanted context.Context, id uint64, config binder.ConsumerConfig, bind bindFunc) {
	consumer, err := bind(wanted, id, config)
	if p.answer(id, err); err != nil {
		return
	}
	<-wanted.Done()
	_ = consumer.Close(p.link.alive) // It fails only if the link has, which is reported.
	p.link.send(kindEnded, id, nil)
}

func (p *peer) bindConsumer(ctx context.Context, id uint64, config binder.ConsumerConfig) (binder.Consumer, error) {
	return p.binder.BindConsumer(ctx, config, func(ctx context.Context, d *binder.Delivery) error {
		v, err := p.ask(ctx, id, d)
		if err != nil {
			return err
		}
		return v.err()
	})
}

// ask waits for ctx even if the link has ended, or else the consumer would
// use up one message's attempts after another until it is closed.
func (p *peer) ask(ctx context.Context, consumer uint64, d *binder.Delivery) (verdict, error) {
	if !fitsFrame(&d.Message) {
		return verdict{}, errUndeliverable
	}
	id, reply := p.verdicts.expect()
	if p.link.sendMessages(ctx, kindDelivery, id, func(dst []byte) []byte { return appendDelivery(dst, consumer, d) }) != nil {
		p.verdicts.forget(id)
		return verdict{}, binder.ErrHandedBack
	}
	if v, answered := p.verdicts.await(ctx, id, reply); answered {
		return v, nil
	}
	// The client may have tried it, so this counts as an attempt.
	return verdict{}, binder.RetryAfter(0, ctx.Err())
}
