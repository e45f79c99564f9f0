package server

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const adminTimeout = 30 * time.Second

// Admin is a client of Tribus's admin door.
type Admin struct {
	addr string
}

func (a *Admin) healthy(ctx context.Context) error {
	_, err := a.get(ctx, "/healthz")
	return err
}

// Checkpoints returns how many checkpoints the server has completed.
func (a *Admin) Checkpoints(ctx context.Context) (int, error) {
	body, err := a.get(ctx, "/api/status")
	if err != nil {
		return 0, err
	}
	var status struct{ Checkpoints *int }
	if json.Unmarshal(body, &status) != nil || status.Checkpoints == nil {
		return 0, fmt.Errorf("status has no count of checkpoints: %.200q", body)
	}
	return *status.Checkpoints, nil
}

// StartProfile begins a CPU profile, which finish ends and returns. The handler
// wants a duration, which is not known yet, but it also stops when the request's
// side of the connection closes. So ask for a day, and half-close to finish.
func (a *Admin) StartProfile(ctx context.Context) (finish func() ([]byte, error), err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", a.addr)
	if err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintf(conn, "GET /debug/pprof/profile?seconds=86400 HTTP/1.1\r\nHost: %s\r\n\r\n", a.addr); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return func() ([]byte, error) {
		defer func() { _ = conn.Close() }()
		if err := conn.SetDeadline(time.Now().Add(adminTimeout)); err != nil {
			return nil, err
		}
		if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
			return nil, err
		}
		return readOK(http.ReadResponse(bufio.NewReader(conn), nil))
	}, nil
}

func (a *Admin) get(ctx context.Context, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+a.addr+path, nil)
	if err != nil {
		return nil, err
	}
	return readOK(http.DefaultClient.Do(request))
}

func readOK(response *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("admin door answered %s: %.200q", response.Status, body)
	}
	return body, err
}
