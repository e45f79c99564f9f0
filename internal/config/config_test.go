package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

// load reads a command line and a file, as "tribus serve" does.
func load(t *testing.T, args, file string) (c *Config, dir string, err error) {
	t.Helper()
	dir = t.TempDir()
	path := filepath.Join(dir, "tribus.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	c = Default()
	c.DataDir = "data"
	flags := c.Flags()
	if err := flags.Parse(strings.Fields(args)); err != nil {
		return nil, dir, err
	}
	if err := ApplyFile(flags, path); err != nil {
		return nil, dir, err
	}
	if err := c.Validate(); err != nil {
		return nil, dir, err
	}
	_, err = c.ResolveHosts()
	return c, dir, err
}

func mustLoad(t *testing.T, args, file string) *Config {
	t.Helper()
	c, _, err := load(t, args, file)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestFileMeansWhatFlagsMean(t *testing.T) {
	want := mustLoad(t, "--doors nats,dapr --nats-port 4333 --nats-host 0.0.0.0 --nats-insecure --app-id 007 --log-level warn", "")
	const clean = "doors: [nats, dapr]\nnats-port: 4333\nnats-host: 0.0.0.0\nnats-insecure: true\napp-id: 007\nlog-level: warn\n"
	for name, file := range map[string]string{
		"clean":           clean,
		"byte order mark": "\uFEFF" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          "\xFF\xFE" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00",
		"empty documents": "---\n# nothing\n---\n" + clean + "---\n",
		"other spellings": "doors: NATS, dapr\nnats-port: '04333' # why\nnats-host: 0.0.0.0\nnats-insecure: yes\napp-id: \"007\"\nlog-level: WARN",
	} {
		if got := mustLoad(t, "", file); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestFlagsWinOverTheFile(t *testing.T) {
	c := mustLoad(t, "--nats-port 4222 --insecure=false", "nats-port: 5000\nadmin-port: 5001\ninsecure: true")
	got := []any{c.NATSPort, c.AdminPort, c.DaprHTTPPort, c.Insecure}
	want := []any{Port{4222, true}, Port{5001, true}, Port{3500, false}, false}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPathsInAFileIgnoreTheWorkingDirectory(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	c, dir, err := load(t, "", "data: store\nports-file: ~/ports.json")
	if err != nil {
		t.Fatal(err)
	}
	if c.DataDir != filepath.Join(dir, "store") || c.PortsFile != filepath.Join(home, "ports.json") {
		t.Errorf("data = %s, ports-file = %s", c.DataDir, c.PortsFile)
	}
}

func TestDefaultDataDirFollowsTheEnvironment(t *testing.T) {
	base := t.TempDir()
	t.Setenv("XDG_DATA_HOME", base)
	t.Setenv("LocalAppData", base)
	if got, want := Default().DataDir, filepath.Join(base, "tribus"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEachDoorHasItsOwnHost(t *testing.T) {
	hosts, err := mustLoad(t, "--host 0.0.0.0 --insecure --admin-host [::1] --admin-insecure=false --doors nats,admin", "").ResolveHosts()
	if err != nil || len(hosts) != 2 || hosts[NATS].String() != "0.0.0.0" || hosts[Admin].String() != "::1" {
		t.Errorf("hosts = %v, %v", hosts, err)
	}
}

func TestRefusals(t *testing.T) {
	tests := []struct{ args, file, want string }{
		{"", "host: 127.0.0.1\ncolour: red", `tribus.yaml: line 2: unknown setting "colour"`},
		{"", "natsPort: 1", `did you mean "nats-port"?`},
		{"", "config: other.yaml", `unknown setting "config"`},
		{"", "nats-port: 1\n\nnats-port: 2", "line 3: nats-port is already set on line 1"},
		{"", "nats-port: 1\n---\nadmin-port: 2", "line 2: a second YAML document"},
		{"", "nats-port:", "line 1: nats-port: the value is missing"},
		{"", "nats-port: 4,222", `line 1: nats-port: invalid value "4,222"`},
		{"--nats-port 1", "nats-port: high", `line 1: nats-port: invalid value "high"`},
		{"", "host: [a, b]", "line 1: host: expected a single value"},
		{"", "doors: [{nats: 1}]", "line 1: doors: expected a list of names"},
		{"", "doors: []", `there is no door ""`},
		{"", "insecure: maybe", "expected true or false"},
		{"", "nats-port=1", `line 1: expected settings written as "name: value"`},
		{"", "host: 127.0.0.1\n\tdata: x", "line 2"},
		{"", "data: ''", "no data folder"},

		{"--nats-port 65536", "", "from 0 to 65535"},
		{"--rocketmq-port 2", "", "VIP channel"},
		{"--doors nats,kafka", "", `there is no door "kafka": choose from nats,rocketmq,dapr,admin`},
		{"--log-level loud", "", "choose debug, info, warn or error"},
		{"--doors nats --profiling", "", "--profiling needs the admin door"},
		{"--doors nats --app-id a", "", "--app-id needs the dapr door"},
		{"--app-port 3000", "", "--app-port needs --app-id"},
		{"--app-id a --app-protocol ftp", "", `--app-protocol "ftp" is not one of`},
		{"--doors nats --resources-path components", "", "--resources-path needs the dapr door"},

		{"--host=", "", "use 0.0.0.0 for every interface"},
		{"--host 0.0.0.0", "", "--nats-insecure"},
		{"--host :: --nats-insecure", "", "--rocketmq-insecure"},
		{"--dapr-host 0.0.0.0 --nats-insecure", "", "--dapr-insecure"},
		{"--host 0.0.0.0 --insecure --admin-insecure=false", "", "the admin door would listen on 0.0.0.0"},
	}
	for _, tt := range tests {
		if _, _, err := load(t, tt.args, tt.file); err == nil || !strings.Contains(err.Error(), tt.want) {
			t.Errorf("flags %q and file %q: got error %v, want one with %q", tt.args, tt.file, err, tt.want)
		}
	}
}
