package config

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tribus/internal/broker"
)

func loadSidecar(args string, env map[string]string) (*Sidecar, error) {
	s, getenv := DefaultSidecar(), func(name string) string { return env[name] }
	s.App.ReadEnv(getenv)
	flags := s.Flags()
	err := cmp.Or(flags.Parse(strings.Fields("--app-id shop "+args)), ApplyEnv(flags, getenv), s.Settle())
	_, _, hostErr := s.ResolveHosts()
	return s, cmp.Or(err, hostErr)
}

func TestSidecarFlagsReachTheDoor(t *testing.T) {
	s, err := loadSidecar(`--app-port 3000 --app-protocol GRPC --app-ssl --dapr-http-max-request-size -1 --dapr-http-read-buffer-size 32
		--enable-app-health-check --app-health-probe-interval 2 --app-health-probe-timeout 30 --disable-init-endpoints config,subscribe
		--forward-to localhost:3501,localhost:50002`, map[string]string{"NAMESPACE": "east", "APP_API_TOKEN": "t"})
	if err != nil {
		t.Fatal(err)
	}
	o := s.App.DoorOptions()
	got := []any{o.AppProtocol, o.MaxBodyBytes, o.MaxHeaderBytes, o.AppHealth.Interval, o.AppHealth.Timeout, o.NoProgrammaticSubscriptions, o.ForwardGRPC, o.Namespace, o.AppAPIToken}
	if want := []any{"grpcs", broker.MaxMessageBytes, 32 << 10, 2 * time.Second, 30 * time.Millisecond, true, "localhost:50002", "east", "t"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestQuantities(t *testing.T) {
	for text, want := range map[string]int{"4096": 4096, "4Mi": 4 << 20, "1.5Ki": 1536, "2M": 2e6, "1e3": 1000, "-1": -1} {
		var q, again quantityValue
		if err := cmp.Or(q.Set(text), again.Set(q.String())); err != nil || int(q) != want || again != q {
			t.Errorf("%s is %d, and %d when read back: %v", text, q, again, err)
		}
	}
	for _, text := range []string{"", "4MB", "4m", "1.2.3", "9Gi"} {
		if new(quantityValue).Set(text) == nil {
			t.Errorf("%q was taken", text)
		}
	}
}

func TestCommandLineBeatsTheEnvironment(t *testing.T) {
	env := map[string]string{"TRIBUS_BROKER": "env:1", "TRIBUS_REPLACE_BROKERS": "true"}
	for args, want := range map[string]string{"": "env:1 true", "--broker flag:1 --replace-brokers=false": "flag:1 false", "--data here": " true"} {
		if s, err := loadSidecar(args, env); err != nil || fmt.Sprint(s.Broker, " ", s.App.ReplaceBrokers) != want {
			t.Errorf("%q: got %q and %v, %v", args, s.Broker, s.App.ReplaceBrokers, err)
		}
	}
}

func TestSidecarRefusals(t *testing.T) {
	for args, want := range map[string]string{
		"--app-id=":                                 "--app-id is missing",
		"--app-id a.b":                              "no dot, slash or space",
		"--app-port 3500":                           "the sidecar's own port",
		"--forward-to 127.0.0.1:3500":               "this sidecar's own port",
		"--forward-to http://daprd:1":               "is not HOST:PORT",
		"--broker tribus":                           "is not HOST:PORT",
		"--broker tribus:1 --data here":             "name different brokers",
		"--allowed-origins *":                       "--allowed-origins is not supported",
		"--max-body-size 1Gi":                       "at most 64Mi",
		"--enable-app-health-check":                 "needs --app-port",
		"--dapr-listen-addresses 127.0.0.1,0.0.0.0": "set DAPR_API_TOKEN",
		"--dapr-public-port 1 --dapr-public-listen-address 0.0.0.0": "--insecure",
	} {
		if _, err := loadSidecar(args, nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got error %v, want one with %q", args, err, want)
		}
	}
	if _, err := loadSidecar("--dapr-listen-addresses 0.0.0.0", map[string]string{"DAPR_API_TOKEN": "t"}); err != nil {
		t.Errorf("a token is credentials: %v", err)
	}
}

func TestResourcePathsInAFileStartAtItsFolder(t *testing.T) {
	c, dir, err := load(t, "", "resources-path: [a, b]")
	if want := []string{filepath.Join(dir, "a"), filepath.Join(dir, "b")}; err != nil || !slices.Equal(c.App.ResourcePaths, want) {
		t.Errorf("got %+v, %v", c, err)
	}
}

// As in --broker "$BROKER", with the variable not set.
func TestEmptyBrokerIsNotTakenForTheLocalOne(t *testing.T) {
	if _, err := loadSidecar("--broker=", nil); err == nil || !strings.Contains(err.Error(), "--broker is empty") {
		t.Errorf("got %v", err)
	}
}
