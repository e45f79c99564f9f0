package dapr

import (
	"cmp"
	"fmt"
	"strconv"
)

const (
	typeKafka = "pubsub.kafka"

	defaultConcurrency = 64
	maxConcurrency     = 10_000
)

// brokerSettings are the subscription metadata with which Dapr's components
// choose or decode messages. To ignore one, where Tribus stands in for the broker,
// would deliver the wrong thing.
var brokerSettings = map[string][]string{
	typeKafka:         {"topicsPattern", "valueSchemaType"},
	"pubsub.rabbitmq": {"routingKey", "queueName"},
	"pubsub.rocketmq": {"rocketmq-sub-expression"},
}

func refuseBrokerSettings(c *component, sub *subscription) error {
	for _, name := range brokerSettings[c.Type] {
		if !c.Foreign && sub.setting(name) != "" {
			return fmt.Errorf("the subscription metadata %s is not supported", name)
		}
	}
	return nil
}

func isOrdered(c *component, sub *subscription) (bool, error) {
	inherited, _ := c.Metadata.Get("ordered")
	// daprd handles a Kafka partition one message at a time, and apps rely on that.
	value := cmp.Or(sub.setting("ordered"), inherited, strconv.FormatBool(c.Type == typeKafka))
	ordered, err := strconv.ParseBool(value)
	if err != nil {
		return false, fmt.Errorf("ordered must be true or false: actual is '%s'", value)
	}
	return ordered, nil
}

// concurrency reads the limit on a subscription's calls, under the names that
// Dapr's components give it.
func concurrency(c *component, sub *subscription, byDefault int) (int, error) {
	inherited, _ := c.Metadata.Get("concurrency")
	switch value := cmp.Or(sub.setting("maxConcurrentHandlers"), inherited); value {
	case "", "0", "parallel":
		return min(byDefault, maxConcurrency), nil
	case "single":
		return 1, nil
	default:
		n, err := strconv.Atoi(value)
		if err != nil || n < 1 || n > maxConcurrency {
			return 0, fmt.Errorf("maxConcurrentHandlers and concurrency must be from 1 to %d: actual is '%s'", maxConcurrency, value)
		}
		return n, nil
	}
}
