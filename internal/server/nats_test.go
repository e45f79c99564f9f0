package server

import (
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/store/disk/simdisk"
)

func TestWebSocketClientSeesTheSettingsAndShowsInMonitoring(t *testing.T) {
	c := freePortsConfig(t)
	c.NATSWebSocketPort, c.NATS.MaxPayloadBytes = config.Port{Chosen: true}, 1000
	s := start(t, c, simdisk.New())
	nc, err := natsgo.Connect("ws://"+s.endpoints.address(EndpointWebSocket).String(), natsgo.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	if nc.MaxPayload() != 1000 {
		t.Errorf("the client may send %d bytes", nc.MaxPayload())
	}

	answer, err := http.Get("http://" + s.adminAddress() + "/varz")
	if err != nil {
		t.Fatal(err)
	}
	defer answer.Body.Close()
	var varz struct{ Connections int }
	if err := json.NewDecoder(answer.Body).Decode(&varz); err != nil || varz.Connections != 1 {
		t.Errorf("/varz has %+v (%v)", varz, err)
	}
}

func TestServerHasOneName(t *testing.T) {
	s := start(t, freePortsConfig(t), simdisk.New())
	nc, err := natsgo.Connect(s.endpoints.address(EndpointNATS).String(), natsgo.Timeout(time.Minute))
	if err != nil {
		t.Fatal(err)
	}
	defer nc.Close()
	audits, err := nc.SubscribeSync("$JS.EVENT.ADVISORY.API")
	if err != nil {
		t.Fatal(err)
	}
	name := nc.ConnectedServerName()
	if _, err := nc.Request("$JS.API.STREAM.CREATE.s", []byte(`{"name":"s"}`), time.Minute); err != nil {
		t.Fatal(err)
	}
	info, err := nc.Request("$JS.API.STREAM.INFO.s", nil, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	audit, err := audits.NextMsg(time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	if name != nc.ConnectedServerId() || !strings.Contains(string(info.Data), `"leader":"`+name+`"`) || !strings.Contains(string(audit.Data), `"server":"`+name+`"`) {
		t.Errorf("the server %s sent %s and %s", name, info.Data, audit.Data)
	}
}

func TestGarbageConnectionsDoNotFloodTheLog(t *testing.T) {
	const connections = 30
	var log strings.Builder
	s, err := Start(freePortsConfig(t), Options{FS: simdisk.New(), Logger: slog.New(slog.NewTextHandler(&log, nil))})
	if err != nil {
		t.Fatal(err)
	}
	for _, endpoint := range []string{EndpointNATS, EndpointRocketMQ} {
		for range connections {
			conn, err := net.Dial("tcp", s.endpoints.address(endpoint).String())
			if err != nil {
				t.Fatal(err)
			}
			_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\n\r\n")
			_, _ = io.Copy(io.Discard, conn)
			conn.Close()
		}
	}
	if err := s.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, warning := range []string{"closed a NATS connection", "disconnected a RocketMQ client"} {
		if n := strings.Count(log.String(), warning); n == 0 || n >= connections {
			t.Errorf("%q was logged %d times", warning, n)
		}
	}
}
