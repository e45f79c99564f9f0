package workload

import (
	"fmt"

	"example.com/tribus/bench/internal/server"
)

const (
	smallBytes = 128
	largeBytes = 1024

	// syncedMessages takes a couple of seconds at one sync per message.
	syncedMessages = 15_000
	// replayMessages is within what a NATS Streaming channel keeps.
	replayMessages = 900_000

	aboutChannelLimit = " Past the default limit of a million, each message also removes the oldest."
	aboutReplay       = "A durable reads a filled NATS Streaming channel from its start with the default MaxInflight of 1024, 128 B. " +
		"Each message is acked by itself, and the clock stops when the server confirms the close that follows."
)

var (
	aboutWindow   = fmt.Sprintf("The publisher stays within %d MiB of the slowest subscriber.", coreWindowBytes>>20)
	aboutInFlight = fmt.Sprintf("One connection, a sliding window of %d unacknowledged publishes.", publishWindow)
	aboutConsumer = fmt.Sprintf("A filled stream and a durable consumer (ack_policy explicit, ack_wait %v, max_ack_pending %d). "+
		"Each message is acked by itself, and the clock stops when the server confirms every ack.", ackWait, maxAckPending)
	aboutObjects = fmt.Sprintf("one object of %d MiB at a time, in the default chunks; figures are per KiB. The client's SHA-256 is in the time.",
		objectBodies*largeBytes>>20)
)

// Those named raw/ use the raw-socket client, and those named nats.go/ or stan.go/ use that library.
var natsWorkloads = []*Workload{
	{
		Name:     "raw/core-128",
		About:    "One publisher, one subscriber, 128 B. " + aboutWindow,
		Messages: 10_000_000,
		Peers:    []Peer{{Server: server.NATS, Target: 2.5, CPUTarget: 0.5}},
		drive:    rawCore{bodyBytes: smallBytes, subscribers: 1, subjects: 1}.drive,
	},
	{
		Name:     "raw/core-1k",
		About:    "One publisher, one subscriber, 1 KiB. " + aboutWindow,
		Messages: 3_000_000,
		Peers:    []Peer{{Server: server.NATS, Target: 1.5, CPUTarget: 0.5}},
		drive:    rawCore{bodyBytes: largeBytes, subscribers: 1, subjects: 1}.drive,
	},
	{
		Name:     "raw/core-fanout",
		About:    "One publisher, five subscribers, 128 B; figures are per message published. " + aboutWindow,
		Messages: 3_000_000,
		Peers:    []Peer{{Server: server.NATS, Target: 2}},
		drive:    rawCore{bodyBytes: smallBytes, subscribers: 5, subjects: 1}.drive,
	},
	{
		Name:     "raw/core-subjects",
		About:    "One publisher cycles through 10,000 shuffled subjects, 128 B; one connection has a subscription to each. " + aboutWindow,
		Messages: 4_000_000,
		Peers:    []Peer{{Server: server.NATS, Target: 3}},
		drive:    rawCore{bodyBytes: smallBytes, subscribers: 1, subjects: 10_000}.drive,
	},
	{
		Name:     "raw/request",
		About:    "One request at a time, echoed by a second connection, 128 B; figures are per round trip.",
		Messages: 30_000,
		Latency:  true,
		Peers:    []Peer{{Server: server.NATS, Target: 0.7}},
		drive:    rawRequest,
	},
	{
		Name:           "raw/durable-128",
		About:          "Publish with ack, 128 B. " + aboutInFlight,
		Messages:       3_000_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream, Target: 3}, {Server: server.JetStreamSynced, Messages: syncedMessages, Target: 50}},
		drive:          rawPublishPipelined(smallBytes),
	},
	{
		Name:           "raw/durable-1k",
		About:          "Publish with ack, 1 KiB. " + aboutInFlight,
		Messages:       500_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream, Target: 2}, {Server: server.JetStreamSynced, Messages: syncedMessages}},
		drive:          rawPublishPipelined(largeBytes),
	},
	{
		Name:           "raw/durable-msg-id",
		About:          "Publish with ack, 128 B, each with a random Nats-Msg-Id of 32 characters that stays in the duplicate window. " + aboutInFlight,
		Messages:       2_000_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream}, {Server: server.JetStreamSynced, Messages: syncedMessages}},
		drive:          rawPublishWithIDs,
	},
	{
		Name:           "raw/durable-wait-64",
		About:          "64 connections, each waiting for its ack before it publishes again, 128 B.",
		Messages:       200_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream, Target: 1}, {Server: server.JetStreamSynced, Messages: syncedMessages, Target: 8}},
		drive:          rawPublishConcurrent(64),
	},
	{
		Name:           "raw/durable-wait-1",
		About:          "One connection that waits for each ack, 128 B.",
		Messages:       10_000,
		Latency:        true,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream}, {Server: server.JetStreamSynced, Target: 1}},
		drive:          rawPublishAlone,
	},
	{
		Name:     "raw/pull-ack",
		About:    fmt.Sprintf("Up to %d pulls of %d outstanding, 128 B. %s", pullsInFlight, pullBatch, aboutConsumer),
		Messages: 3_000_000,
		Peers:    []Peer{{Server: server.JetStream, Target: 4}},
		drive:    rawPull,
	},
	{
		Name:     "nats.go/core",
		About:    "Publish to one Subscribe callback on a second connection, 128 B. " + aboutWindow,
		Messages: 3_000_000,
		Peers:    []Peer{{Server: server.NATS}},
		drive:    natsgoCore,
	},
	{
		Name:     "nats.go/request",
		About:    "One Request at a time, echoed by a second connection, 128 B; figures are per round trip.",
		Messages: 20_000,
		Latency:  true,
		Peers:    []Peer{{Server: server.NATS}},
		drive:    natsgoRequest,
	},
	{
		Name:           "nats.go/publish-async",
		About:          "PublishAsync, 128 B. " + aboutInFlight,
		Messages:       3_000_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream}, {Server: server.JetStreamSynced, Messages: syncedMessages}},
		drive:          natsgoPublishAsync,
	},
	{
		Name:           "nats.go/publish-sync",
		About:          "One JetStream Publish at a time, 128 B.",
		Messages:       10_000,
		Latency:        true,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream}, {Server: server.JetStreamSynced}},
		drive:          natsgoPublishSync,
	},
	{
		Name:     "nats.go/consume",
		About:    "Consume with its default options, 128 B. " + aboutConsumer,
		Messages: 750_000,
		Peers:    []Peer{{Server: server.JetStream}},
		drive:    natsgoConsume,
	},
	{
		Name:     "nats.go/push",
		About:    "A push consumer with flow control, 128 B. " + aboutConsumer,
		Messages: 750_000,
		Peers:    []Peer{{Server: server.JetStream}},
		drive:    natsgoPush,
	},
	{
		Name: "nats.go/filtered",
		About: fmt.Sprintf("Create a consumer for one of %d interleaved subjects and Consume it, 128 B; figures are per message delivered. %s",
			filteredSubjects, aboutConsumer),
		Messages: 60_000,
		Peers:    []Peer{{Server: server.JetStream}},
		drive:    natsgoFiltered,
	},
	{
		Name: "nats.go/work-queue",
		About: fmt.Sprintf("PublishAsync with %d in flight while a second connection consumes and acks, 128 B. "+
			"The clock stops when the work queue is empty.", publishWindow),
		Messages:       500_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream}, {Server: server.JetStreamSynced, Messages: syncedMessages}},
		drive:          natsgoWorkQueue,
	},
	{
		Name:           "nats.go/kv-put",
		About:          fmt.Sprintf("%d goroutines on one connection each wait for their Put, over %d keys with a history of 1, 128 B.", callers, putKeys),
		Messages:       300_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream}, {Server: server.JetStreamSynced, Messages: syncedMessages}},
		drive:          natsgoKVPut,
	},
	{
		Name:     "nats.go/kv-get",
		About:    fmt.Sprintf("%d goroutines on one connection Get every key of a bucket once, in random order, 128 B.", callers),
		Messages: 300_000,
		Peers:    []Peer{{Server: server.JetStream}},
		drive:    natsgoKVGet,
	},
	{
		Name:     "nats.go/kv-watch",
		About:    "WatchAll on a filled bucket, until it has given the value of every key, 128 B.",
		Messages: 500_000,
		Peers:    []Peer{{Server: server.JetStream}},
		drive:    natsgoKVWatch,
	},
	{
		Name:           "nats.go/kv-watch-live",
		About:          fmt.Sprintf("WatchAll while the raw client puts new keys in random order with %d in flight, 128 B.", publishWindow),
		Messages:       500_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream}, {Server: server.JetStreamSynced, Messages: syncedMessages}},
		drive:          natsgoKVWatchLive,
	},
	{
		Name:           "nats.go/object-put",
		About:          "Put, " + aboutObjects,
		Messages:       1 << 20,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.JetStream}, {Server: server.JetStreamSynced}},
		drive:          natsgoObjectPut,
	},
	{
		Name:     "nats.go/object-get",
		About:    "Get, " + aboutObjects,
		Messages: 1 << 20,
		Peers:    []Peer{{Server: server.JetStream}},
		drive:    natsgoObjectGet,
	},
	{
		Name:           "raw/stan-publish",
		About:          "NATS Streaming publish with ack, 128 B. " + aboutInFlight + aboutChannelLimit,
		Messages:       3_000_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.NATSStreaming, Messages: 500_000, Target: 3}},
		drive:          rawStreamingPublish,
	},
	{
		Name:           "raw/stan-wait-64",
		About:          fmt.Sprintf("%d NATS Streaming clients, each waiting for its ack before it publishes again, 128 B.", callers),
		Messages:       200_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.NATSStreaming, Target: 3}},
		drive:          rawStreamingPublishConcurrent,
	},
	{
		Name:     "raw/stan-replay",
		About:    aboutReplay,
		Messages: replayMessages,
		Peers:    []Peer{{Server: server.NATSStreaming, Target: 3}},
		drive:    rawStreamingReplay,
	},
	{
		Name:           "stan.go/publish-async",
		About:          "PublishAsync, 128 B. " + aboutInFlight + aboutChannelLimit,
		Messages:       3_000_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.NATSStreaming, Messages: 500_000, Target: 3}},
		drive:          stangoPublishAsync,
	},
	{
		Name:           "stan.go/publish-wait",
		About:          fmt.Sprintf("%d connections, each waiting for its Publish, 128 B.", callers),
		Messages:       200_000,
		DurablePublish: true,
		Peers:          []Peer{{Server: server.NATSStreaming, Target: 3}},
		drive:          stangoPublishConcurrent,
	},
	{
		Name:     "stan.go/replay",
		About:    aboutReplay,
		Messages: replayMessages,
		Peers:    []Peer{{Server: server.NATSStreaming, Target: 3}},
		drive:    stangoReplay,
	},
}
