package config

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	localNode  = "--node a --peers a=127.0.0.2,b=localhost:7000 "
	withSecret = " --cluster-secret-file secret"
)

func TestClusterSettingsThatAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"--peers a=localhost":                     "need --node",
		"--cluster-secret-file secret":            "need --node",
		"--node a":                                "lacks this one: add a=HOST:PORT",
		"--node ../a":                             "cannot name a node",
		"--node a --peers localhost:1":            "not written as NAME=HOST:PORT",
		"--node a --peers a=0.0.0.0:1":            "not an address that other nodes can dial",
		localNode + "--peers A=localhost":         "listed twice",
		localNode + "--peers c=127.0.0.2:6222":    "both have the address",
		localNode + "--cluster-port 0":            "cannot be 0",
		localNode + "--cluster-cert c":            "must be given together",
		localNode + "--cluster-ca c" + withSecret: "not both",

		localNode + "--peers c=192.0.2.1":            "node c is at 192.0.2.1:6222, which is not loopback",
		localNode + "--peers c=c.example --insecure": "--cluster-secret-file or TRIBUS_CLUSTER_SECRET",
		localNode + "--cluster-host 0.0.0.0":         "would listen for the others on 0.0.0.0",

		"--port-offset -1":    "--port-offset must be from 0",
		"--port-offset 20000": "to leave room above port 50001",
	} {
		if _, _, err := load(t, args, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestWhereANodeListens(t *testing.T) {
	for args, want := range map[string]string{
		localNode:                               "127.0.0.2:6222",
		localNode + "--host 0.0.0.0 --insecure": "127.0.0.2:6222",
		localNode + "--node b":                  "127.0.0.1:7000",

		"--node a --peers a=192.0.2.1:7" + withSecret:                                         "192.0.2.1:7",
		"--node a --peers a=192.0.2.1:7 --cluster-host 0.0.0.0 --cluster-port 8" + withSecret: "0.0.0.0:8",
		"--node a --peers a=late.invalid" + withSecret:                                        "0.0.0.0:6222",
		"--node a --peers a=late.invalid --host 192.0.2.9 --insecure" + withSecret:            "192.0.2.9:6222",
	} {
		c := mustLoad(t, args, "")
		hosts, _ := c.ResolveHosts()
		if got := netip.AddrPortFrom(hosts[Nodes], c.Cluster.ListenPort().Number); got.String() != want {
			t.Errorf("%s: listens on %s, want %s", args, got, want)
		}
	}
}

func TestPeersInAFile(t *testing.T) {
	c := mustLoad(t, "", "node: a\npeers:\n  - b=localhost:7000\n  - a=127.0.0.2\n")
	if got := c.Flags().Lookup("peers").Value.String(); got != "a=127.0.0.2:6222,b=localhost:7000" {
		t.Errorf("got %s", got)
	}
}

func TestSecrets(t *testing.T) {
	first, second := strings.Repeat("1", 32), strings.Repeat("2", 40)
	path := filepath.Join(t.TempDir(), "secret")
	for text, want := range map[string]string{
		first: "[" + first + "] <nil>",
		"\uFEFF" + first + " \r\n\r\n" + second + "\n": "[" + first + " " + second + "] <nil>",
		"\n":                        "has 0 characters",
		first + "\nhunter2":         "has 7 characters and needs at least 32",
		strings.Repeat(first, 1000): "more than 16384 bytes",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		secrets, err := (&Cluster{Secret: "overridden", SecretFile: path}).Secrets()
		if got := fmt.Sprintf("%s %v", secrets, err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%.50q: got %s, want %s", text, got, want)
		}
	}
	if _, err := (&Cluster{SecretFile: second}).Secrets(); err == nil || strings.Contains(err.Error(), second) {
		t.Errorf("a secret mistaken for its file: %v", err)
	}
}

func TestPortOffsetMovesOnlyDefaults(t *testing.T) {
	c := mustLoad(t, "--port-offset 100 --admin-port 9000 --dapr-http-port 0", "").Effective().Effective()
	got := fmt.Sprint(c.NATSPort, c.RocketMQPort, c.AdminPort, c.DaprHTTPPort, c.NATSWebSocketPort)
	if want := "{4322 true} {11011 true} {9000 true} {0 true} {0 false}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachNodeHasItsOwnDefaultFolder(t *testing.T) {
	dataDir := func(args ...string) string {
		c := Default()
		if err := c.Flags().Parse(args); err != nil {
			t.Fatal(err)
		}
		return c.Effective().Effective().DataDir
	}
	t.Setenv(DataVariable, "")
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	single := dataDir()
	if got := dataDir("--node", "a"); got != filepath.Join(single+"-nodes", "a") {
		t.Errorf("node a uses %s", got)
	}
	if got := dataDir("--node", "a", "--data", single); got != single {
		t.Errorf("given the single server's folder, node a uses %s", got)
	}
	t.Setenv(DataVariable, "named")
	if got := dataDir("--node", "a"); got != "named" {
		t.Errorf("given %s, node a uses %s", DataVariable, got)
	}
}
