package main

import (
	"context"
	"fmt"
	"os"

	dapr "github.com/dapr/go-sdk/client"
	"google.golang.org/grpc/status"
)

// useOtherBlocks calls the building blocks that a sidecar forwards, and prints what comes back.
func useOtherBlocks(ctx context.Context) error {
	client, err := dapr.NewClient()
	if err != nil {
		return err
	}
	defer client.Close()

	if err := client.SaveState(ctx, "store", "by-grpc", []byte(`"saved"`), nil); err != nil {
		return err
	}
	item, err := client.GetState(ctx, "store", "by-http", nil)
	if err != nil {
		return err
	}
	fmt.Printf("state %s\n", item.Value)

	_, err = client.GetState(ctx, "missing", "key", nil)
	fmt.Println("missing store", status.Code(err))

	content := &dapr.DataContent{ContentType: "text/plain", Data: []byte("ping")}
	answer, err := client.InvokeMethodWithContent(ctx, os.Getenv("APP_ID"), "echo?x=1", "put", content)
	fmt.Printf("invoked %s\n", answer)
	return err
}
