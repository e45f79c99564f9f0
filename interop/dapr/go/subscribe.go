package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	dapr "github.com/dapr/go-sdk/client"
	"github.com/dapr/go-sdk/service/common"
	daprgrpc "github.com/dapr/go-sdk/service/grpc"
	daprhttp "github.com/dapr/go-sdk/service/http"
)

var (
	address = "127.0.0.1:" + os.Getenv("APP_PORT")
	dead    = "dead-" + os.Getenv("APP_ID")

	// Each route is named for its handler.
	subscriptions = []common.Subscription{
		{Topic: "orders", Route: "/orders", DeadLetterTopic: dead},
		{Topic: "orders", Route: "/urgent", Match: `event.type == "urgent"`},
		{Topic: "notes", Route: "/notes"},
		{Topic: "raw", Route: "/raw", Metadata: map[string]string{"rawPayload": "true"}},
		{Topic: "batches", Route: "/batches", DeadLetterTopic: dead},
		{Topic: dead, Route: "/dead"},
	}

	seen sync.Map
)

// handle reports an event, and gives the answer that it asks for.
func handle(handler string, event *common.TopicEvent) common.SubscriptionResponseStatus {
	if handler == "notes" {
		fmt.Println("handled notes", event.Data)
		return common.SubscriptionResponseStatusSuccess
	}
	var o order
	if err := event.Struct(&o); err != nil {
		panic(err)
	}
	line := fmt.Sprintln("handled", handler, o.From, o.Answer)
	fmt.Print(line)
	_, again := seen.LoadOrStore(line, true)
	switch {
	case o.Answer == "retry" && !again:
		return common.SubscriptionResponseStatusRetry
	case o.Answer == "drop" && handler != "dead":
		return common.SubscriptionResponseStatusDrop
	}
	return common.SubscriptionResponseStatusSuccess
}

func serveHTTP(context.Context) error { return serve(daprhttp.NewService(address)) }

func serveGRPC(context.Context) error {
	service, err := daprgrpc.NewService(address)
	if err != nil {
		return err
	}
	return serve(service)
}

func serve(service common.Service) error {
	for _, s := range subscriptions {
		s.PubsubName = pubsub
		err := service.AddTopicEventHandler(&s, func(_ context.Context, event *common.TopicEvent) (retry bool, err error) {
			answer := handle(s.Route[1:], event)
			if answer == common.SubscriptionResponseStatusSuccess {
				return false, nil
			}
			return answer == common.SubscriptionResponseStatusRetry, errors.New("as the event asks")
		})
		if err != nil {
			return err
		}
	}
	return service.Start()
}

func stream(ctx context.Context) error {
	client, err := dapr.NewClient()
	if err != nil {
		return err
	}
	for _, s := range subscriptions {
		if s.Match != "" {
			continue // Streams have no rules.
		}
		options := dapr.SubscriptionOptions{PubsubName: pubsub, Topic: s.Topic, Metadata: s.Metadata, DeadLetterTopic: &s.DeadLetterTopic}
		_, err := client.SubscribeWithHandler(ctx, options, func(event *common.TopicEvent) common.SubscriptionResponseStatus {
			return handle(s.Route[1:], event)
		})
		if err != nil {
			return err
		}
	}
	select {}
}
