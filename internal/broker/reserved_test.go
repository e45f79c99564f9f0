package broker_test

import (
	"errors"
	"testing"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
)

func TestInternalTopicIsNoDestination(t *testing.T) {
	b := brokertest.New(t)
	if _, err := b.CreateTopic(broker.TopicConfig{Name: "own", Origin: broker.Internal, Queues: 1}); err != nil {
		t.Fatal(err)
	}
	if topic, err := b.TopicFor("own"); topic != nil || !errors.Is(err, broker.ErrInvalid) {
		t.Errorf("got a topic (%t) and error %v", topic != nil, err)
	}
}
