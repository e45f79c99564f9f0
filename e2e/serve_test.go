package e2e

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/tribus/internal/binarytest"
)

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

func TestServeNeedsNoConfiguration(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	s := serveWithEnv(t, []string{"XDG_DATA_HOME=" + home, "LocalAppData=" + home})
	s.expectHealth(http.StatusOK)

	if got, want := slices.Sorted(maps.Keys(s.addresses)), strings.Fields("admin dapr-grpc dapr-http nameserver nats rocketmq rocketmq-grpc rocketmq-vip"); !slices.Equal(got, want) {
		t.Errorf("endpoints = %v, want %v", got, want)
	}
	for name, address := range s.addresses {
		if !strings.HasPrefix(address, "127.0.0.1:") {
			t.Errorf("%s listens on %s", name, address)
		}
		s.Await(&s.Stdout, address)
	}
	dir := filepath.Join(home, "tribus")
	s.Await(&s.Stdout, dir)
	if files, err := os.ReadDir(dir); len(files) == 0 {
		t.Errorf("nothing in %s: %v", dir, err)
	}
}

func TestConfigFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "tribus.yaml")
	must(t, os.WriteFile(file, []byte("\uFEFFdata: store\r\ndoors: [admin]\r\nprofiling: yes\r\n"), 0o600))
	s := serve(t, "--config", file, "--doors", "nats,admin")
	s.Await(&s.Stdout, filepath.Join(dir, "store"))
	if status, _ := s.call("admin", "GET", "/debug/pprof/", ""); status != http.StatusOK || len(s.addresses) != 2 {
		t.Errorf("profiles answer %d, and the endpoints are %v", status, s.addresses)
	}

	must(t, os.WriteFile(file, []byte("data: store\nnats_port: 1\n"), 0o600))
	run(t, "", binarytest.ServeArgs("--config", file)...).ExpectFailure(t, 1, file+`: line 2: unknown setting "nats_port"`)
}

func TestSecondServerLeavesTheFirstAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serve(t, "--data", dir)
	run(t, "", binarytest.ServeArgs("--data", dir, "--ports-file", s.PortsFile)...).ExpectFailure(t, 1, "locked by another process")
	run(t, "", binarytest.ServeArgs("--nats-port", portOf(s.addresses["nats"]))...).ExpectFailure(t, 1, "choose another with --nats-port")

	_, err := os.Stat(s.PortsFile)
	must(t, err)
	s.cli("", "pub", "orders", "x").ExpectOutput(t, "Stored in orders as sequence 1\n")
}

func TestRefusedSettingsTouchNoData(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	for args, want := range map[string]string{
		"--host 0.0.0.0":                   "--insecure",
		"--app-id a --app-protocol ftp":    `--app-protocol "ftp" is not one of`,
		"--app-id a --resources-path here": "read the resources folder",
	} {
		run(t, "", binarytest.ServeArgs(append(strings.Fields(args), "--data", dir)...)...).ExpectFailure(t, 1, want)
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("the data folder was made")
	}
}

func TestDaprTokenComesFromTheEnvironment(t *testing.T) {
	t.Parallel()
	s := serveWithEnv(t, []string{"DAPR_API_TOKEN=secret"})
	if status, _ := s.call("dapr-http", "POST", "/v1.0/publish/pubsub/orders", "x"); status != http.StatusUnauthorized {
		t.Errorf("a publish without the token got %d", status)
	}
}
