package config

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/websocket"
)

func TestNATSSettings(t *testing.T) {
	c, _, err := load(t, "--nats-max-payload 8MB --nats-ping-max 5", `
nats-websocket-port: 0
nats-websocket-origins: ["https://App.example.com:443", "http://localhost:3000"]
nats-websocket-compression: yes
nats-server-name: east-1
nats-client-advertise: "[::1]:443"
nats-max-pending: 1 GiB
nats-max-control-line: 1000
nats-max-connections: 2
nats-max-subscriptions: 3
nats-ping-interval: 20s
nats-write-deadline: 1s
nats-lame-duck-duration: 30s
nats-lame-duck-grace-period: 2s
`)
	if err == nil {
		err = c.Validate()
	}
	if err != nil {
		t.Fatal(err)
	}
	want := nats.Options{
		WebSocket:  websocket.Options{Origins: []string{"https://app.example.com", "http://localhost:3000"}, Compression: true},
		ServerName: "east-1", AdvertiseHost: "::1", AdvertisePort: 443,
		MaxPayloadBytes: 8 << 20, MaxPendingBytes: 1 << 30, MaxControlLineBytes: 1000, MaxConnections: 2, MaxSubscriptions: 3,
		PingInterval: 20 * time.Second, MaxPingsOut: 5, WriteDeadline: time.Second,
		LameDuckDuration: 30 * time.Second, LameDuckGrace: 2 * time.Second,
	}
	if !reflect.DeepEqual(c.NATS, want) || !c.NATSWebSocketPort.Chosen {
		t.Errorf("got %+v, want %+v", c.NATS, want)
	}
}

func TestBadNATSSettingsAreRefusedByName(t *testing.T) {
	for _, file := range []string{
		"nats-max-payload: 0", "nats-max-payload: 1TB", "nats-max-payload: 1.5MB", "nats-max-payload: 9999999999GB",
		"nats-max-payload: 65MiB\nnats-max-pending: 1GiB", "nats-max-pending: 1KB",
		"nats-max-connections: 0", "nats-max-subscriptions: -1", "nats-ping-max: 0",
		"nats-ping-interval: 10", "nats-write-deadline: -1s", "nats-lame-duck-duration: 10s",
		"nats-server-name: a b", "nats-client-advertise: nats://a:1", "nats-client-advertise: a:b",
		"nats-websocket-origins: example.com", "nats-websocket-origins: '*'", "nats-websocket-compression: true",
		"nats-websocket-port: 8080\ndoors: admin",
	} {
		c, _, err := load(t, "", file)
		if err == nil {
			err = c.Validate()
		}
		if name, _, _ := strings.Cut(file, ":"); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", file, err)
		}
	}
}
