package server

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

var (
	redis = programOnPath("redis-server")
	daprd = &program{"daprd", func(ctx context.Context, l *Lab, path string) (string, error) { return link(ctx, l.Daprd, path) }}
)

// daprd and Redis, for an application of each protocol.
var (
	DaprdHTTPApp = daprdFor("http")
	DaprdGRPCApp = daprdFor("grpc")
)

// NeedsDaprd reports whether the spec can run only with Lab.Daprd.
func (s *Spec) NeedsDaprd() bool { return slices.Contains(s.programs, daprd) }

const (
	redisComponent = `apiVersion: dapr.io/v1alpha1
kind: Component
metadata: {name: pubsub}
spec: {type: pubsub.redis, version: v1, metadata: [{name: redisHost, value: %q}]}
`
	// The default name resolver would use multicast.
	daprdConfiguration = `apiVersion: dapr.io/v1alpha1
kind: Configuration
metadata: {name: bench}
spec: {nameResolution: {component: nameformat, configuration: {format: "127.0.0.1:1/{appid}"}}}
`
)

// sidecarFlags are those that daprd and Tribus share.
func sidecarFlags(p *ports, protocol string) ([]string, Endpoints) {
	app, http, grpc := p.next(), p.next(), p.next()
	return []string{"--app-id", "bench", "--app-port", app, "--app-protocol", protocol, "--dapr-http-port", http, "--dapr-grpc-port", grpc},
		Endpoints{App: address(app), DaprHTTP: address(http), DaprGRPC: address(grpc)}
}

func daprdFor(protocol string) *Spec {
	configure := func(l *Lab, dir string) (launch, error) {
		var p ports
		redisPort := p.next()
		args, endpoints := sidecarFlags(&p, protocol)
		args = append(args, "--config", "config.yaml", "--resources-path", "resources", "--enable-metrics=false",
			"--dapr-listen-addresses", loopback, "--dapr-internal-grpc-listen-address", loopback)
		commands := []command{
			{path: l.path(redis), args: []string{"--bind", loopback, "--port", redisPort}, ready: listening(address(redisPort))},
			{path: l.path(daprd), args: args, env: []string{"DAPR_HOST_IP=" + loopback}, ready: listening(endpoints.DaprHTTP)},
		}
		return launch{commands: commands, endpoints: endpoints}, cmp.Or(p.release(),
			os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(daprdConfiguration), 0o600),
			os.Mkdir(filepath.Join(dir, "resources"), 0o700),
			os.WriteFile(filepath.Join(dir, "resources", "pubsub.yaml"), fmt.Appendf(nil, redisComponent, address(redisPort)), 0o600))
	}
	return &Spec{
		Name:       "daprd with Redis",
		Durability: "Both at their defaults, with daprd's metrics off. Redis acknowledges from memory, and saves a snapshot every minute or so.",
		programs:   []*program{daprd, redis},
		configure:  configure,
	}
}
