package server

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"testing"
)

func serveAdmin(t *testing.T, handler http.HandlerFunc) *Admin {
	t.Helper()
	door := httptest.NewServer(handler)
	t.Cleanup(door.Close)
	return &Admin{addr: door.Listener.Addr().String()}
}

func TestProfileEndsWhenAsked(t *testing.T) {
	finish, err := serveAdmin(t, pprof.Profile).StartProfile(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	const gzipMagic = "\x1f\x8b"
	if profile, err := finish(); err != nil || !bytes.HasPrefix(profile, []byte(gzipMagic)) {
		t.Errorf("profile %.20q, error %v", profile, err)
	}
}

func TestCheckpoints(t *testing.T) {
	checkpoints := func(status string) (int, error) {
		return serveAdmin(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, status) }).Checkpoints(t.Context())
	}
	if got, err := checkpoints(`{"checkpoints": 6, "topics": 1}`); got != 6 || err != nil {
		t.Errorf("got %d, %v; want 6", got, err)
	}
	if _, err := checkpoints(`{"topics": 1}`); err == nil {
		t.Error("a status without the count was read as zero")
	}
}
