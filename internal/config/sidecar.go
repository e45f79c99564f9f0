package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// The ports at which Dapr's SDKs look for their sidecar.
const (
	defaultDaprHTTPPort = 3500
	defaultDaprGRPCPort = 50001
)

// The flags of daprd that have no effect on pub/sub.
var (
	idleSwitches = []string{"enable-mtls", "enable-metrics", "enable-profiling", "enable-api-logging", "disable-builtin-k8s-secret-store"}
	idleFlags    = []string{
		"dapr-internal-grpc-port", "dapr-internal-grpc-listen-address", "metrics-port", "metrics-listen-address", "profile-port",
		"control-plane-address", "control-plane-trust-domain", "control-plane-namespace", "sentry-address", "sentry-request-jwt-audiences",
		"placement-host-address", "actors-service", "reminders-service", "actors-disseminate-timeout",
		"scheduler-host-address", "scheduler-job-streams", "hot-reload-reconcile-interval", "app-binding-options-timeout",
	}
)

// Sidecar is everything that can be set about a sidecar that has no broker in its
// process. Start from DefaultSidecar.
type Sidecar struct {
	App App

	// Broker is the admin address of a Tribus broker. If it is empty, the broker is
	// the local one, which keeps its messages in DataDir.
	Broker  string
	DataDir string

	HTTPPort, GRPCPort Port
	ListenAddresses    []string
	// SocketDir, if set, holds Unix sockets that replace those two ports.
	SocketDir string
	// PublicPort is opened only if it is Chosen.
	PublicPort    Port
	PublicAddress string
	Insecure      bool

	GraceSeconds  int
	BlockShutdown time.Duration

	LogLevel  slog.Level
	LogAsJSON bool
	LogFile   string
	PortsFile string

	appSSL         bool
	mode           string
	allowedOrigins string
}

// DefaultSidecar returns daprd's defaults, but for listening on loopback only.
func DefaultSidecar() *Sidecar {
	return &Sidecar{
		App: defaultApp(), DataDir: defaultDataDir(), GraceSeconds: 5, mode: "standalone",
		HTTPPort: Port{Number: defaultDaprHTTPPort}, GRPCPort: Port{Number: defaultDaprGRPCPort},
	}
}

// Flags returns daprd's flags and those that choose the broker. Setting one
// changes s.
func (s *Sidecar) Flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("sidecar", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&s.Broker, "broker", s.Broker, "`HOST:PORT` of a Tribus broker's admin port, or a list of a cluster's; without it, the local broker is used or started")
	flags.StringVar(&s.DataDir, "data", s.DataDir, "`folder` of the local broker")
	s.App.addFlags(flags, "config")
	flags.Var(&s.HTTPPort, "dapr-http-port", "port for the Dapr HTTP API")
	flags.Var(&s.GRPCPort, "dapr-grpc-port", "port for the Dapr gRPC API")
	flags.Var((*namesValue)(&s.ListenAddresses), "dapr-listen-addresses", "`list` of addresses for those two ports (default 127.0.0.1)")
	flags.StringVar(&s.SocketDir, "unix-domain-socket", s.SocketDir, "serve the two APIs on Unix sockets in this `folder`, in place of ports")
	flags.Var(&s.PublicPort, "dapr-public-port", "port for health and metadata alone")
	flags.StringVar(&s.PublicAddress, "dapr-public-listen-address", s.PublicAddress, "`address` for that port (default 127.0.0.1)")
	flags.BoolVar(&s.Insecure, "insecure", s.Insecure, "allow listening off loopback without credentials")
	flags.IntVar(&s.GraceSeconds, "dapr-graceful-shutdown-seconds", s.GraceSeconds, "`seconds` that handlers get to finish at exit")
	flags.DurationVar(&s.BlockShutdown, "dapr-block-shutdown-duration", s.BlockShutdown, "after a signal, keep publishing possible for this long")
	flags.Var((*levelValue)(&s.LogLevel), "log-level", "least `level` to log: debug, info, warn or error")
	flags.BoolVar(&s.LogAsJSON, "log-as-json", s.LogAsJSON, "log one JSON object a line")
	flags.StringVar(&s.LogFile, "log-file", s.LogFile, "append the log to this `file`")
	flags.StringVar(&s.PortsFile, "ports-file", s.PortsFile, "once ready, write the bound addresses to this `file` as JSON")

	rare := pflag.NewFlagSet("", pflag.ContinueOnError)
	rare.Var((*pathsValue)(&s.App.ResourcePaths), "components-path", "")
	rare.BoolVar(&s.appSSL, "app-ssl", s.appSSL, "")
	rare.Func("dapr-http-max-request-size", "", func(mib string) error { return flags.Set("max-body-size", mib+"Mi") })
	rare.Func("dapr-http-read-buffer-size", "", func(kib string) error { return flags.Set("read-buffer-size", kib+"Ki") })
	rare.StringVar(&s.mode, "mode", s.mode, "")
	rare.StringVar(&s.allowedOrigins, "allowed-origins", s.allowedOrigins, "")
	for _, name := range idleSwitches {
		rare.Bool(name, false, "")
	}
	for _, name := range idleFlags {
		rare.String(name, "", "")
	}
	rare.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	flags.AddFlagSet(rare)
	return flags
}

// IdleFlags lists those of flags, which came from Sidecar.Flags, that ask for
// something and have no effect on pub/sub.
func IdleFlags(flags *pflag.FlagSet) []string {
	return slices.DeleteFunc(slices.Concat(idleSwitches, idleFlags), func(name string) bool {
		flag := flags.Lookup(name)
		return flag.Value.String() == flag.DefValue
	})
}

// ApplyEnv sets the flags that the Dapr CLI cannot pass from TRIBUS_ variables,
// unless the command line has set them.
func ApplyEnv(flags *pflag.FlagSet, getenv func(name string) string) error {
	names := []string{"broker", "data", ReplaceBrokersFlag}
	switch {
	case flags.Changed("data") && flags.Changed("broker"):
		return errors.New("--broker and --data name different brokers: give one of them")
	case flags.Changed("broker") && flags.Lookup("broker").Value.String() == "":
		return errors.New("--broker is empty: give HOST:PORT, or leave the flag out for the local broker")
	case flags.Changed("data"):
		names = names[1:]
	}
	for _, name := range names {
		variable := "TRIBUS_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		if flag, text := flags.Lookup(name), getenv(variable); text != "" && !flag.Changed {
			if err := flag.Value.Set(text); err != nil {
				return fmt.Errorf("%s: invalid value %q: %w", variable, text, err)
			}
		}
	}
	return nil
}

// Settle folds the flags that daprd has replaced into their successors, and
// refuses settings that contradict each other or cannot be obeyed.
func (s *Sidecar) Settle() error {
	if protocol := strings.ToLower(s.App.Protocol); s.appSSL && (protocol == "http" || protocol == "grpc") {
		s.App.Protocol = protocol + "s"
	}
	switch {
	case s.App.ID == "":
		return errors.New("--app-id is missing")
	case s.mode != "standalone":
		return fmt.Errorf("--mode %s is not supported: resources are read only from --resources-path", s.mode)
	case s.allowedOrigins != "":
		return errors.New("--allowed-origins is not supported: web pages cannot call this sidecar")
	case s.Broker != "" && slices.ContainsFunc(strings.Split(s.Broker, ","), notHostAndPort):
		return fmt.Errorf("--broker %q is not HOST:PORT, such as 127.0.0.1:%d, or a list of them", s.Broker, DefaultAdminPort)
	case s.App.Port.Number != 0 && s.App.Host == defaultApp().Host && (s.App.Port.Number == s.HTTPPort.Number || s.App.Port.Number == s.GRPCPort.Number):
		return fmt.Errorf("--app-port %d is also the sidecar's own port", s.App.Port.Number)
	}
	return cmp.Or(s.App.validate(), s.App.refuseLoop(s.HTTPPort, s.GRPCPort))
}

// ResolveHosts returns the addresses that the API and the public port bind to. Off
// loopback the API needs its token or Insecure, and the public port, which asks
// for no token, needs Insecure.
func (s *Sidecar) ResolveHosts() (api []netip.Addr, public netip.Addr, err error) {
	names := s.ListenAddresses
	if len(names) == 0 {
		names = []string{"127.0.0.1"}
	}
	for _, name := range names {
		addr, err := resolve(name)
		switch {
		case err != nil:
			return nil, public, fmt.Errorf("--dapr-listen-addresses: %q is not an IP address or a known name: %w", name, err)
		case !addr.IsLoopback() && !s.Insecure && s.App.DaprAPIToken == "":
			return nil, public, fmt.Errorf("the Dapr API would listen on %s, where anyone who can reach it has full access: set DAPR_API_TOKEN, or allow that with --insecure", addr)
		case !slices.Contains(api, addr):
			api = append(api, addr)
		}
	}
	switch public, err = resolve(cmp.Or(s.PublicAddress, "127.0.0.1")); {
	case err != nil:
		return nil, public, fmt.Errorf("--dapr-public-listen-address: %q is not an IP address or a known name: %w", s.PublicAddress, err)
	case s.PublicPort.Chosen && !public.IsLoopback() && !s.Insecure:
		return nil, public, fmt.Errorf("the public port would listen on %s, where anyone who can reach it can read the metadata: allow that with --insecure", public)
	}
	return api, public, nil
}

func notHostAndPort(address string) bool {
	_, port, _ := net.SplitHostPort(address)
	return new(Port).Set(port) != nil || strings.Contains(address, "/")
}
