package rabbitmq

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tribus/binder"
	"example.com/tribus/binder/metadata"
)

const (
	// maxShortString is the most bytes in a name, a routing key or a property.
	maxShortString = 255
	// maxQueueName leaves room for what the names of retry queues add.
	maxQueueName = maxShortString - 20

	deadLetterExchangeArg = "x-dead-letter-exchange"
)

// checkName refuses control characters, as the broker would strip some and so take
// two names for one.
func checkName(kind, name string, limit int) error {
	if len(name) > limit || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%.100q cannot name a RabbitMQ %s, which takes up to %d bytes of plain text", name, kind, limit)
	}
	return nil
}

// A queue is a group as Dapr declares it. The broker refuses whoever declares it
// again with any difference, so nothing may be added.
type queue struct {
	name                string
	exchange            *exchange
	routingKeys         []string
	durable, autoDelete bool
	arguments           amqp.Table
	deadLetters         *queue // or nil
}

// parseQueue reads a subscription's metadata.
func (s *settings) parseQueue(config binder.ConsumerConfig) (*queue, error) {
	r := metadata.NewReader(config.Metadata)
	q := &queue{
		name: r.Text("queueName"), exchange: s.newExchange(config.Destination, s.exchangeKind, s.durable),
		routingKeys: strings.Split(r.Text("routingKey"), ","), arguments: maps.Clone(s.limits),
	}
	if q.durable, q.autoDelete = s.durable, s.autoDelete; strings.HasSuffix(config.Destination, binder.ParkedInfix+config.Group) {
		q.durable, q.autoDelete = true, false // Dapr has no such queue to agree with.
	}
	if q.name == "" {
		q.name = config.Group + "-" + config.Destination
	}
	maps.Copy(q.arguments, readLimits(r))
	kind := r.Choice("queueType", amqp.QueueTypeClassic, amqp.QueueTypeQuorum)
	q.arguments[amqp.QueueTypeArg] = kind
	if priorities := r.IntBetween("maxPriority", -1, 0, math.MaxInt); priorities >= 0 {
		q.arguments["x-max-priority"] = uint8(min(priorities, math.MaxUint8))
	}
	if r.Bool("singleActiveConsumer", false) {
		q.arguments[amqp.SingleActiveConsumerArg] = true
	}
	if s.deadLetters {
		q.deadLetters = &queue{
			name: "dlq-" + q.name, exchange: s.newExchange("dlx-"+q.name, amqp.ExchangeFanout, true), routingKeys: []string{""},
			durable: true, autoDelete: s.autoDelete, arguments: maps.Clone(s.limits),
		}
		q.deadLetters.arguments["x-queue-mode"] = "lazy"
		q.arguments[deadLetterExchangeArg] = q.deadLetters.exchange.name
	}

	if kind == amqp.QueueTypeQuorum && (q.autoDelete || !q.durable) {
		r.Failf("queueType quorum cannot go with durable false or deletedWhenUnused true")
	}
	for _, key := range q.routingKeys {
		if len(key) > maxShortString {
			r.Failf("a routingKey is longer than %d bytes", maxShortString)
		}
	}
	for _, err := range []error{checkName("exchange", q.exchange.name, maxShortString), checkName("queue", q.name, maxQueueName)} {
		if err != nil {
			return nil, err
		}
	}
	return q, r.Err()
}

// declare returns the autoDelete with which the broker took a declaration. Each try
// has a channel of its own, as the broker refuses one by closing that.
func (s *settings) declare(conn *connection, autoDelete bool, declaration func(ch *amqp.Channel, autoDelete bool) error) (bool, error) {
	try := func() error {
		ch, err := conn.Channel()
		if err != nil {
			return err
		}
		defer ch.Close()
		return declaration(ch, autoDelete)
	}
	err := try()
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && s.adapts && strings.Contains(refusal.Reason, "inequivalent arg 'auto_delete'") {
		autoDelete = !autoDelete
		err = try()
	}
	return autoDelete, err
}

// An exchange is made again as it was last found, so that a Dapr that shares it can go
// on. That costs no message, since the broker keeps one to which a queue is bound.
type exchange struct {
	name, kind string
	durable    bool
	autoDelete atomic.Bool
}

func (s *settings) newExchange(name, kind string, durable bool) *exchange {
	e := &exchange{name: name, kind: kind, durable: durable}
	e.autoDelete.Store(s.autoDelete)
	return e
}

func (s *settings) declareExchange(conn *connection, e *exchange) error {
	autoDelete, err := s.declare(conn, e.autoDelete.Load(), func(ch *amqp.Channel, autoDelete bool) error {
		return ch.ExchangeDeclare(e.name, e.kind, e.durable, autoDelete, false, false, nil)
	})
	if err != nil {
		return fmt.Errorf("cannot declare the exchange %q: %w", e.name, err)
	}
	e.autoDelete.Store(autoDelete)
	return nil
}

// declareQueue reports whether the broker deletes the queue with its last consumer.
func (s *settings) declareQueue(conn *connection, q *queue) (autoDelete bool, err error) {
	if err := s.declareExchange(conn, q.exchange); err != nil {
		return false, err
	}
	if q.deadLetters != nil {
		if _, err := s.declareQueue(conn, q.deadLetters); err != nil {
			return false, err
		}
	}
	return s.declare(conn, q.autoDelete, q.declare)
}

func (q *queue) declare(ch *amqp.Channel, autoDelete bool) error {
	if _, err := ch.QueueDeclare(q.name, q.durable, autoDelete, false, false, q.arguments); err != nil {
		return fmt.Errorf("cannot declare the queue %q: %w", q.name, err)
	}
	for _, key := range q.routingKeys {
		if err := ch.QueueBind(q.name, key, q.exchange.name, false, nil); err != nil {
			return fmt.Errorf("cannot bind the queue %q: %w", q.name, err)
		}
	}
	return nil
}
