package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	dapr "github.com/dapr/go-sdk/client"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func publish(ctx context.Context) error {
	client, err := dapr.NewClient()
	if err != nil {
		return err
	}
	defer client.Close()

	if err := client.PublishEvent(ctx, "missing", "orders", "lost"); status.Code(err) != codes.InvalidArgument {
		return fmt.Errorf("publishing to an unknown component: %w", err)
	}
	from := os.Getenv("APP_ID")
	success, retry, drop := order{from, "success"}, order{from, "retry"}, order{from, "drop"}
	return errors.Join(
		client.PublishEvent(ctx, pubsub, "orders", success),
		client.PublishEvent(ctx, pubsub, "orders", retry),
		client.PublishEvent(ctx, pubsub, "orders", drop),
		client.PublishEvent(ctx, pubsub, "orders", success, dapr.PublishEventWithMetadata(map[string]string{"cloudevent.type": "urgent"})),
		client.PublishEvent(ctx, pubsub, "notes", from+" grüßt <&>"),
		client.PublishEvent(ctx, pubsub, "raw", success, dapr.PublishEventWithRawPayload()),
		client.PublishEvents(ctx, pubsub, "batches", []any{success, retry, drop}).Error,
	)
}
