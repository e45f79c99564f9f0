package workload

import (
	"fmt"

	"example.com/tribus/bench/internal/server"
)

const aboutDapr = " Each event is 128 B of JSON, and the clock stops when the application has had them all."

var daprWorkloads = []*Workload{
	{
		Name:           "dapr/http-32",
		About:          "32 connections publish over HTTP to an HTTP application." + aboutDapr,
		Messages:       200_000,
		DurablePublish: true,
		Tribus:         server.TribusHTTPApp,
		Peers:          []Peer{{Server: server.DaprdHTTPApp, Messages: 30_000, Target: 4, CPUTarget: 0.2}},
		drive:          daprRun{daprHTTP{}, 32, false}.drive,
	},
	{
		Name:           "dapr/sidecar-32",
		About:          "The same, with `tribus sidecar` and its broker as two processes.",
		Messages:       150_000,
		DurablePublish: true,
		Tribus:         server.TribusSidecar,
		Peers:          []Peer{{Server: server.DaprdHTTPApp, Messages: 30_000}},
		drive:          daprRun{daprHTTP{}, 32, false}.drive,
	},
	{
		Name:     "dapr/redis-32",
		About:    "The same, with `tribus sidecar` on Redis.",
		Messages: 100_000,
		Tribus:   server.TribusOnRedis,
		Peers:    []Peer{{Server: server.DaprdHTTPApp, Messages: 30_000, Target: 2}},
		drive:    daprRun{daprHTTP{}, 32, false}.drive,
	},
	{
		Name:           "dapr/http-1",
		About:          "One connection publishes over HTTP to an HTTP application." + aboutDapr,
		Messages:       10_000,
		DurablePublish: true,
		Tribus:         server.TribusHTTPApp,
		Peers:          []Peer{{Server: server.DaprdHTTPApp, Target: 1}},
		drive:          daprRun{daprHTTP{}, 1, false}.drive,
	},
	{
		Name:           "dapr/http-bulk",
		About:          fmt.Sprintf("Four connections publish bulks of %d over HTTP, to an application that takes bulks of up to as many.", daprBulk) + aboutDapr,
		Messages:       600_000,
		DurablePublish: true,
		Tribus:         server.TribusHTTPApp,
		Peers:          []Peer{{Server: server.DaprdHTTPApp, Messages: 30_000, Target: 2}},
		drive:          daprRun{daprHTTP{}, 4, true}.drive,
	},
	{
		Name:           "dapr/grpc-32",
		About:          "32 callers publish over one gRPC connection to a gRPC application." + aboutDapr,
		Messages:       100_000,
		DurablePublish: true,
		Tribus:         server.TribusGRPCApp,
		Peers:          []Peer{{Server: server.DaprdGRPCApp, Messages: 30_000, Target: 2}},
		drive:          daprRun{daprGRPC{}, 32, false}.drive,
	},
}
