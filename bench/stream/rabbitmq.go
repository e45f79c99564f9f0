//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"net/url"

	amqp "github.com/rabbitmq/amqp091-go"
)

const consumerTag = "bench"

type rabbitClient struct {
	conn    *amqp.Connection
	channel *amqp.Channel
	topic   string
}

// openRabbitMQ has the binder's layout: persistent messages, with confirms, through a fanout
// exchange to a durable queue.
func openRabbitMQ(metadata map[string]string, topic string) (client, error) {
	address := url.URL{Scheme: "amqp", Host: metadata["hostname"], User: url.UserPassword(metadata["username"], metadata["password"])}
	conn, err := amqp.Dial(address.String())
	if err != nil {
		return nil, err
	}
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	_, err = channel.QueueDeclare(topic, true, false, false, false, nil)
	return rabbitClient{conn, channel, topic}, cmp.Or(err,
		channel.ExchangeDeclare(topic, amqp.ExchangeFanout, true, false, false, false, nil),
		channel.QueueBind(topic, "", topic, false, nil),
		channel.Confirm(false))
}

func (c rabbitClient) publish(_ context.Context, o order) error {
	confirmation, err := c.channel.PublishWithDeferredConfirm(c.topic, "", true, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: encode(o)})
	if err == nil && !confirmation.Wait() {
		return errors.New("RabbitMQ refused a message")
	}
	return err
}

func (c rabbitClient) subscribe(handle func(order)) (func() error, error) {
	channel, err := c.conn.Channel()
	if err != nil {
		return nil, err
	}
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return nil, err
	}
	deliveries, err := channel.Consume(c.topic, consumerTag, false, false, false, false, nil)
	if err != nil {
		return nil, err
	}
	wait := work(deliveries, func(d amqp.Delivery) {
		handle(decode(d.Body))
		_ = d.Ack(false) // It fails only once the channel is closed.
	})
	return func() error {
		// An acknowledgement on a channel that is closing would end the whole connection.
		if err := channel.Cancel(consumerTag, false); err != nil {
			return err
		}
		wait()
		return channel.Close()
	}, nil
}

func (c rabbitClient) close() { _ = c.conn.Close() }
