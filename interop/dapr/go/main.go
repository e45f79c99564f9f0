// Command go is the publisher and the subscribers of the Dapr interoperability
// test, written with the Go SDK. The README one folder up says what they do.
package main

import (
	"context"
	"log"
	"os"
)

const pubsub = "pubsub"

type order struct {
	From   string `json:"from"`
	Answer string `json:"answer"`
}

func main() {
	roles := map[string]func(context.Context) error{
		"publish": publish, "http": serveHTTP, "grpc": serveGRPC, "stream": stream, "blocks": useOtherBlocks,
	}
	if len(os.Args) != 2 || roles[os.Args[1]] == nil {
		log.Fatal("want one argument: publish, http, grpc, stream or blocks")
	}
	if err := roles[os.Args[1]](context.Background()); err != nil {
		log.Fatal(err)
	}
}
