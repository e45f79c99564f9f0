package server

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/config"
	"example.com/tribus/internal/store/disk/simdisk"
)

func start(t *testing.T, c *config.Config, d *simdisk.Disk) *Server {
	t.Helper()
	s, err := Start(c, Options{FS: d})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Shutdown(context.Background()) })
	return s
}

func (s *Server) adminAddress() string { return s.endpoints.named(EndpointAdmin).Address.String() }

func expectHealth(t *testing.T, s *Server, want int) {
	t.Helper()
	answer, err := http.Get("http://" + s.adminAddress() + "/healthz")
	if err != nil {
		t.Fatal(err)
	}
	answer.Body.Close()
	if answer.StatusCode != want {
		t.Errorf("/healthz answered %d, want %d", answer.StatusCode, want)
	}
}

func awaitFailure(t *testing.T, s *Server) {
	t.Helper()
	select {
	case <-s.Failed():
	case <-time.After(time.Minute):
		t.Fatal("the server did not report its failure")
	}
	expectHealth(t, s, http.StatusServiceUnavailable)
}

func TestHealthFollowsTheLifeCycle(t *testing.T) {
	c, d := freePortsConfig(t), simdisk.New()
	s := start(t, c, d)
	expectHealth(t, s, http.StatusOK)
	s.LameDuck(t.Context())
	expectHealth(t, s, http.StatusServiceUnavailable)
	if err := s.Shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, e := range s.endpoints {
		if _, err := e.listener.Accept(); !errors.Is(err, net.ErrClosed) {
			t.Errorf("%s is still open: %v", e.Name, err)
		}
	}
	expectHealth(t, start(t, c, d), http.StatusOK)
}

func TestEachDoorRunsAlone(t *testing.T) {
	for door, listeners := range map[config.Door]int{config.NATS: 1, config.RocketMQ: 4, config.Dapr: 2, config.Admin: 1} {
		c := freePortsConfig(t)
		c.Doors = []config.Door{door}
		s := start(t, c, simdisk.New())
		if got := len(s.Endpoints()); got != listeners {
			t.Errorf("%s has %d listeners, want %d", door, got, listeners)
		}
		s.LameDuck(t.Context())
		if err := s.Shutdown(t.Context()); err != nil {
			t.Errorf("%s: %v", door, err)
		}
	}
}

func TestFailedStartReleasesTheDataFolder(t *testing.T) {
	c, d := freePortsConfig(t), simdisk.New()
	c.NATSPort = config.Port{Number: occupy(t).portOf(EndpointNATS), Chosen: true}
	if _, err := Start(c, Options{FS: d}); err == nil {
		t.Fatal("started on a taken port")
	}
	c.NATSPort.Number = 0
	expectHealth(t, start(t, c, d), http.StatusOK)
}

func TestFailedSyncFailsTheServer(t *testing.T) {
	d := simdisk.New()
	s := start(t, freePortsConfig(t), d)
	broken := errors.New("the disk has died")
	d.FailWhen(func(op simdisk.Op) error {
		if op.Kind == simdisk.Sync {
			return broken
		}
		return nil
	})
	client, err := admin.NewClient(s.adminAddress())
	if err != nil {
		t.Fatal(err)
	}
	if stored, err := client.Publish(t.Context(), "orders", nil, nil); err == nil {
		t.Errorf("acknowledged %+v without a sync", stored)
	}
	awaitFailure(t, s)
	if err := s.Shutdown(t.Context()); !errors.Is(err, broken) {
		t.Errorf("Shutdown = %v, want the cause", err)
	}
}

func TestLostListenerFailsTheServer(t *testing.T) {
	s := start(t, freePortsConfig(t), simdisk.New())
	s.endpoints.named(EndpointNATS).listener.Close()
	awaitFailure(t, s)
	if err := s.Shutdown(t.Context()); err == nil || !strings.Contains(err.Error(), "the NATS listener failed") {
		t.Errorf("Shutdown = %v, want the cause", err)
	}
}
