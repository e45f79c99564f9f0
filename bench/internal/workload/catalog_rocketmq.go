package workload

import (
	"fmt"

	"example.com/tribus/bench/internal/server"
)

// rocketMQPeers have a count of their own, to keep their runs short.
func rocketMQPeers(messages int) []Peer {
	return []Peer{
		{Server: server.RocketMQ, Messages: messages, Target: 1, CPUTarget: 0.33, MemoryTarget: 0.1, StartUpTarget: 0.05},
		{Server: server.RocketMQSynced, Messages: messages, Target: 2, CPUTarget: 0.33},
	}
}

var rocketMQWorkloads = []*Workload{
	{
		Name:           "rocketmq/raw-send",
		About:          "Send, 128 B. " + aboutInFlight,
		Messages:       2_000_000,
		DurablePublish: true,
		Tribus:         server.TribusRocketMQ,
		Peers:          rocketMQPeers(300_000),
		drive:          rawRocketMQSend(smallBytes, 1, publishWindow),
	},
	{
		Name:           "rocketmq/raw-send-4k",
		About:          "Send, 4 KiB. " + aboutInFlight,
		Messages:       300_000,
		DurablePublish: true,
		Tribus:         server.TribusRocketMQ,
		Peers:          rocketMQPeers(100_000),
		drive:          rawRocketMQSend(4*largeBytes, 1, publishWindow),
	},
	{
		Name:           "rocketmq/raw-wait-64",
		About:          fmt.Sprintf("%d connections, each waiting for its answer before it sends again, 128 B.", callers),
		Messages:       300_000,
		DurablePublish: true,
		Tribus:         server.TribusRocketMQ,
		Peers:          rocketMQPeers(150_000),
		drive:          rawRocketMQSend(smallBytes, callers, 1),
	},
	{
		Name:     "rocketmq/raw-read",
		About:    fmt.Sprintf("One connection reads a filled topic of %d queues in pulls of %d, each of which commits its offset, 128 B.", mqQueues, mqPullBatch),
		Messages: 1_000_000,
		Tribus:   server.TribusRocketMQ,
		Peers:    rocketMQPeers(0)[:1],
		drive:    rawRocketMQPull,
	},
	{
		Name:           "rocketmq/java-producer",
		About:          "RocketMQ's benchmark.Producer at its defaults: 64 threads that each wait, on one connection, 128 B.",
		Messages:       300_000,
		DurablePublish: true,
		Tribus:         server.TribusForJava,
		Peers:          rocketMQPeers(150_000),
		drive:          javaProducer("Producer"),
	},
	{
		Name:     "rocketmq/java-consumer",
		About:    "RocketMQ's benchmark.Consumer at its defaults, a push consumer with 20 threads, works through a backlog, 128 B.",
		Messages: 700_000,
		Tribus:   server.TribusForJava,
		Peers:    rocketMQPeers(0)[:1],
		drive:    javaConsumer,
	},
}
