package rabbitmq

import (
	"fmt"
	"maps"
	"math"
	"strings"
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
	name, exchange      string
	routingKeys         []string
	durable, autoDelete bool
	arguments           amqp.Table
}

// parseQueue reads a subscription's metadata.
func (s *settings) parseQueue(config binder.ConsumerConfig) (*queue, error) {
	r := metadata.NewReader(config.Metadata)
	q := &queue{
		name: r.Text("queueName"), exchange: config.Destination,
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
		q.arguments[deadLetterExchangeArg] = "dlx-" + q.name
	}

	if kind == amqp.QueueTypeQuorum && (q.autoDelete || !q.durable) {
		r.Failf("queueType quorum needs a component with durable true and deletedWhenUnused false")
	}
	for _, key := range q.routingKeys {
		if len(key) > maxShortString {
			r.Failf("a routingKey is longer than %d bytes", maxShortString)
		}
	}
	for _, err := range []error{checkName("exchange", q.exchange, maxShortString), checkName("queue", q.name, maxQueueName)} {
		if err != nil {
			return nil, err
		}
	}
	return q, r.Err()
}

func (s *settings) declareExchange(ch *amqp.Channel, name string) error {
	if err := ch.ExchangeDeclare(name, s.exchangeKind, s.durable, s.autoDelete, false, false, nil); err != nil {
		return fmt.Errorf("cannot declare the exchange %q: %w", name, err)
	}
	return nil
}

func (s *settings) declareQueue(ch *amqp.Channel, q *queue) error {
	if err := s.declareExchange(ch, q.exchange); err != nil {
		return err
	}
	if exchange, ok := q.arguments[deadLetterExchangeArg].(string); ok {
		if err := ch.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, s.autoDelete, false, false, nil); err != nil {
			return fmt.Errorf("cannot declare the dead-letter exchange %q: %w", exchange, err)
		}
		letters := &queue{
			name: "dlq-" + q.name, exchange: exchange, routingKeys: []string{""},
			durable: true, autoDelete: s.autoDelete, arguments: maps.Clone(s.limits),
		}
		letters.arguments["x-queue-mode"] = "lazy"
		if err := letters.declare(ch); err != nil {
			return err
		}
	}
	return q.declare(ch)
}

func (q *queue) declare(ch *amqp.Channel) error {
	if _, err := ch.QueueDeclare(q.name, q.durable, q.autoDelete, false, false, q.arguments); err != nil {
		return fmt.Errorf("cannot declare the queue %q: %w", q.name, err)
	}
	for _, key := range q.routingKeys {
		if err := ch.QueueBind(q.name, key, q.exchange, false, nil); err != nil {
			return fmt.Errorf("cannot bind the queue %q: %w", q.name, err)
		}
	}
	return nil
}
