package config

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestRereadNamesWhatChanged(t *testing.T) {
	path := filepath.Join(t.TempDir(), "tribus.yaml")
	running := Default().Flags()
	if err := running.Parse([]string{"--data=d", "--log-level=warn", "--nats-insecure", "--stan-max-bytes=1KiB", "--nats-client-advertise=[::1]"}); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string][]string{
		"":                                       nil,
		"nats-port: 4222\nnats-max-payload: 1MB": nil,
		"log-level: debug\nnats-insecure: no":    nil,
		"nats-websocket-port: 0":                 {"nats-websocket-port"},
		"stan-max-msgs: 0\ndapr-insecure: no":    {"stan-max-msgs", "dapr-insecure"},
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, changed, err := Reread(running, path)
		var got []string
		for _, flag := range changed {
			got = append(got, flag.Name)
		}
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q changed %v (%v), want %v", text, got, err, want)
		}
	}
	for _, unreadable := range []string{path + ".missing", os.DevNull} {
		if _, _, err := Reread(running, unreadable); err == nil {
			t.Errorf("%s was accepted", unreadable)
		}
	}
}
