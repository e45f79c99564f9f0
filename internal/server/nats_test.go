package server

import (
	"encoding/json"
	"net/http"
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
