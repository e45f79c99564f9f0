// Command tribus is a message broker for NATS, RocketMQ and Dapr clients.
package main

import (
	"os"

	"example.com/tribus/internal/cli"
)

func main() {
	os.Exit(cli.Run(os.Args, os.Stdin, os.Stdout, os.Stderr))
}
