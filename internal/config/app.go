package config

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/dapr"
)

// ReplaceBrokersFlag serves every kind of pub/sub component from Tribus.
const ReplaceBrokersFlag = "replace-brokers"

const maxHeaderBytes = 1 << 20

var appProtocols = []string{"http", "https", "h2c", "grpc", "grpcs"}

// App is the application that the Dapr door is the sidecar of. Its flags have
// daprd's names.
type App struct {
	ID             string
	Port           Port // Number is 0 if the app takes no deliveries
	Host           string
	Protocol       string
	MaxConcurrency int

	ResourcePaths  []string
	ConfigFiles    []string // of Dapr's kind Configuration
	ReplaceBrokers bool
	// ForwardTo is a daprd's HTTP address, and after a comma its gRPC address.
	ForwardTo string

	HealthCheck           bool
	HealthPath            string
	HealthIntervalSeconds int
	HealthTimeoutMillis   int
	HealthThreshold       int

	MaxBodyBytes      int
	MaxHeaderBytes    int
	DisabledEndpoints []string

	// The rest comes from the environment. The tokens are no flags, since any user
	// can list a process's arguments.
	Namespace    string
	DaprAPIToken string // demanded of the door's callers, if set
	AppAPIToken  string // sent to the app, if set
}

func defaultApp() App {
	return App{
		Host: "127.0.0.1", Protocol: "http", MaxConcurrency: -1, MaxBodyBytes: 4 << 20, MaxHeaderBytes: 16 << 10,
		HealthPath: "/healthz", HealthIntervalSeconds: 5, HealthTimeoutMillis: 500, HealthThreshold: 3,
	}
}

// ReadEnv takes the settings that have no flag from the environment.
func (a *App) ReadEnv(getenv func(name string) string) {
	a.Namespace, a.DaprAPIToken, a.AppAPIToken = getenv("NAMESPACE"), getenv("DAPR_API_TOKEN"), getenv("APP_API_TOKEN")
}

// addFlags names the flag for Configuration files configFlag, since serve has a
// --config of its own.
func (a *App) addFlags(flags *pflag.FlagSet, configFlag string) {
	flags.StringVar(&a.ID, "app-id", a.ID, "be the Dapr sidecar of the app with this `id`")
	flags.Var(&a.Port, "app-port", "port where the app takes deliveries")
	flags.StringVar(&a.Protocol, "app-protocol", a.Protocol, "`protocol` that the app speaks: "+strings.Join(appProtocols, ", "))
	flags.Var((*pathsValue)(&a.ResourcePaths), "resources-path", "`folder` of Dapr components, subscriptions and policies; may be repeated")
	flags.Var((*pathsValue)(&a.ConfigFiles), configFlag, "`file` with a Dapr Configuration; may be repeated")
	flags.BoolVar(&a.ReplaceBrokers, ReplaceBrokersFlag, a.ReplaceBrokers, "serve pubsub.redis, pubsub.kafka and the like from Tribus, in place of the brokers they name")
	flags.StringVar(&a.ForwardTo, "forward-to", a.ForwardTo, "`HOST:PORT[,HOST:PORT]` of a daprd's HTTP and gRPC APIs, for all calls but pub/sub")
	flags.StringVar(&a.Host, "app-channel-address", a.Host, "`host` of the app")
	flags.IntVar(&a.MaxConcurrency, "app-max-concurrency", a.MaxConcurrency, "most calls to the app at once; -1 for no overall limit")
	flags.BoolVar(&a.HealthCheck, "enable-app-health-check", a.HealthCheck, "deliver only while the app passes its health check")
	flags.StringVar(&a.HealthPath, "app-health-check-path", a.HealthPath, "`path` of an HTTP app's health check")
	flags.IntVar(&a.HealthIntervalSeconds, "app-health-probe-interval", a.HealthIntervalSeconds, "`seconds` between health checks")
	flags.IntVar(&a.HealthTimeoutMillis, "app-health-probe-timeout", a.HealthTimeoutMillis, "`milliseconds` that a health check may take")
	flags.IntVar(&a.HealthThreshold, "app-health-threshold", a.HealthThreshold, "failed checks in a row that make the app unhealthy")
	flags.Var((*quantityValue)(&a.MaxBodyBytes), "max-body-size", "largest request to the Dapr API")
	flags.Var((*quantityValue)(&a.MaxHeaderBytes), "read-buffer-size", "largest headers of such a request")
	flags.Var((*namesValue)(&a.DisabledEndpoints), "disable-init-endpoints", "with subscribe in this `list`, the app is not asked for its subscriptions")
}

func (a *App) validate() error {
	switch {
	case !slices.Contains(appProtocols, strings.ToLower(a.Protocol)):
		return fmt.Errorf("--app-protocol %q is not one of %s", a.Protocol, strings.Join(appProtocols, ", "))
	case a.Port.Number != 0 && a.ID == "":
		return errors.New("--app-port needs --app-id, which names the app's consumer group")
	case strings.ContainsAny(a.ID, `./\`) || strings.ContainsFunc(a.ID, isBlankOrControl):
		return fmt.Errorf("--app-id %q may hold no dot, slash or space", a.ID)
	case a.HealthCheck && a.Port.Number == 0:
		return errors.New("--enable-app-health-check needs --app-port")
	case a.MaxBodyBytes > broker.MaxMessageBytes:
		return fmt.Errorf("--max-body-size can be at most %s", new(quantityValue(broker.MaxMessageBytes)))
	case a.MaxHeaderBytes > maxHeaderBytes:
		return fmt.Errorf("--read-buffer-size can be at most %s", new(quantityValue(maxHeaderBytes)))
	}
	for _, name := range a.DisabledEndpoints {
		if name != "config" && name != "subscribe" {
			return fmt.Errorf("--disable-init-endpoints: %q is neither config nor subscribe", name)
		}
	}
	for _, address := range a.forwardAddresses() {
		if _, port, _ := net.SplitHostPort(address); address != "" && (new(Port).Set(port) != nil || strings.ContainsAny(address, "/,")) {
			return fmt.Errorf("--forward-to: %q is not HOST:PORT", address)
		}
	}
	return nil
}

func (a *App) forwardAddresses() [2]string {
	http, grpc, _ := strings.Cut(a.ForwardTo, ",")
	return [2]string{strings.TrimSpace(http), strings.TrimSpace(grpc)}
}

// refuseLoop fails if calls would be forwarded to one of the door's own ports.
func (a *App) refuseLoop(own ...Port) error {
	for _, address := range a.forwardAddresses() {
		host, port, _ := net.SplitHostPort(address)
		isHere := host == "" || host == "localhost" || net.ParseIP(host).IsLoopback()
		if isHere && slices.ContainsFunc(own, func(p Port) bool { return p.String() == port }) {
			return fmt.Errorf("--forward-to: %s is this sidecar's own port: give daprd another", address)
		}
	}
	return nil
}

// DoorOptions returns the settings in the door's terms.
func (a *App) DoorOptions() dapr.Options {
	forward := a.forwardAddresses()
	options := dapr.Options{
		AppID: a.ID, Namespace: a.Namespace,
		AppPort: int(a.Port.Number), AppHost: a.Host, AppProtocol: strings.ToLower(a.Protocol), AppMaxConcurrency: max(a.MaxConcurrency, 0),
		NoProgrammaticSubscriptions: slices.Contains(a.DisabledEndpoints, "subscribe"),
		APIToken:                    a.DaprAPIToken, AppAPIToken: a.AppAPIToken,
		MaxBodyBytes: a.MaxBodyBytes, MaxHeaderBytes: max(a.MaxHeaderBytes, 0),
		ForwardHTTP: forward[0], ForwardGRPC: forward[1],
	}
	if a.MaxBodyBytes <= 0 { // daprd's way to ask for no limit
		options.MaxBodyBytes = broker.MaxMessageBytes
	}
	if a.HealthCheck {
		options.AppHealth = &dapr.HealthCheck{
			Path: a.HealthPath, Threshold: max(a.HealthThreshold, 0),
			Interval: time.Duration(max(a.HealthIntervalSeconds, 0)) * time.Second,
			Timeout:  time.Duration(max(a.HealthTimeoutMillis, 0)) * time.Millisecond,
		}
	}
	return options
}
