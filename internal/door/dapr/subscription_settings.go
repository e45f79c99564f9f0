package dapr

import (
	"cmp"
	"fmt"
	"strconv"
)

const (
	defaultConcurrency = 64
	maxConcurrency     = 10_000
)

// brokerSettings are the subscription metadata with which Dapr's components
// choose or decode messages. To ignore one would deliver the wrong thing.
var brokerSettings = map[string][]string{
	"pubsub.kafka":    {"topicsPattern", "valueSchemaType"},
	"pubsub.rabbitmq": {"routingKey", "queueName"},
	"pubsub.rocketmq": {"rocketmq-sub-expression"},
}

func refuseBrokerSettings(c *component, sub *subscription) error {
	for _, name := range brokerSettings[c.Type] {
		if sub.setting(name) != "" {
			return fmt.Errorf("the subscription metadata %s is not supported", name)
		}
	}
	return nil
}

func isOrdered(c *component, sub *subscription) (bool, error) {
	inherited, _ := c.Metadata.Get("ordered")
	value := cmp.Or(sub.setting("ordered"), inherited, "false")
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
