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

// NeedsDaprd reports whether the spec can run only with Lab.Daprd, or with the
// redis-server that is then on the PATH.
func (s *Spec) NeedsDaprd() bool { return slices.Contains(s.programs, redis) }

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

func redisCommand(l *Lab, port string) command {
	return command{path: l.path(redis), args: []string{"--bind", loopback, "--port", port}, ready: listening(address(port))}
}

// writeRedisComponent makes the folder "resources".
func writeRedisComponent(dir, port string) error {
	return cmp.Or(os.Mkdir(filepath.Join(dir, "resources"), 0o700),
		os.WriteFile(filepath.Join(dir, "resources", "pubsub.yaml"), fmt.Appendf(nil, redisComponent, address(port)), 0o600))
}

// TribusOnRedis is "tribus sidecar" in daprd's place, with the same component, for an HTTP application.
var TribusOnRedis = &Spec{
	Name:       "Tribus with Redis",
	Durability: "The sidecar at its defaults, and Redis as it is under daprd.",
	programs:   []*program{tribus, redis},
	configure: func(l *Lab, dir string) (launch, error) {
		var p ports
		redisPort := p.next()
		args, endpoints := sidecarFlags(&p, "http")
		args = append([]string{"sidecar", "--resources-path", "resources"}, args...)
		commands := []command{redisCommand(l, redisPort), {path: l.path(tribus), args: args, ready: listening(endpoints.DaprHTTP)}}
		return launch{commands: commands, endpoints: endpoints}, cmp.Or(p.release(), writeRedisComponent(dir, redisPort))
	},
}

func daprdFor(protocol string) *Spec {
	configure := func(l *Lab, dir string) (launch, error) {
		var p ports
		redisPort := p.next()
		args, endpoints := sidecarFlags(&p, protocol)
		args = append(args, "--config", "config.yaml", "--resources-path", "resources", "--enable-metrics=false",
			"--dapr-listen-addresses", loopback, "--dapr-internal-grpc-listen-address", loopback)
		commands := []command{
			redisCommand(l, redisPort),
			{path: l.path(daprd), args: args, env: []string{"DAPR_HOST_IP=" + loopback}, ready: listening(endpoints.DaprHTTP)},
		}
		return launch{commands: commands, endpoints: endpoints}, cmp.Or(p.release(), writeRedisComponent(dir, redisPort),
			os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(daprdConfiguration), 0o600))
	}
	return &Spec{
		Name:       "daprd with Redis",
		Durability: "Both at their defaults, with daprd's metrics off. Redis acknowledges from memory, and saves a snapshot every minute or so.",
		programs:   []*program{daprd, redis},
		configure:  configure,
	}
}
