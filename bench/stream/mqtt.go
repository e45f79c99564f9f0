//go:build unix

package main

import (
	"context"

	paho "github.com/eclipse/paho.mqtt.golang"
)

const atLeastOnce = 1

type mqttClient struct {
	producer   paho.Client
	url, topic string
}

func await(t paho.Token) error {
	t.Wait()
	return t.Error()
}

func openMQTT(metadata map[string]string, topic string) (client, error) {
	producer := paho.NewClient(paho.NewClientOptions().AddBroker(metadata["url"]))
	return mqttClient{producer, metadata["url"], topic}, await(producer.Connect())
}

func (c mqttClient) publish(_ context.Context, o order) error {
	return await(c.producer.Publish(c.topic, atLeastOnce, false, encode(o)))
}

// subscribe lets paho start a goroutine for each message, and acknowledge it afterwards.
func (c mqttClient) subscribe(handle func(order)) (func() error, error) {
	handlers := make(chan struct{}, *concurrency)
	consumer := paho.NewClient(paho.NewClientOptions().AddBroker(c.url).SetClientID(c.topic).SetCleanSession(false).SetOrderMatters(false).
		SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) {
			handlers <- struct{}{}
			handle(decode(m.Payload()))
			<-handlers
		}))
	if err := await(consumer.Connect()); err != nil {
		return nil, err
	}
	return func() error {
		consumer.Disconnect(1000)
		return nil
	}, await(consumer.Subscribe(c.topic, atLeastOnce, nil))
}

func (c mqttClient) close() { c.producer.Disconnect(1000) }
