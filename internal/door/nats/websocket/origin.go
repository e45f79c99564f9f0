package websocket

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"example.com/tribus/internal/door"
)

// anyOrigin allows every web page.
const anyOrigin = "*"

// ErrOrigin refuses a web page whose origin is not allowed.
var ErrOrigin = errors.New("origin not allowed")

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// ParseOrigin returns an origin as a browser would send it. "*" stands for all.
func ParseOrigin(text string) (string, error) {
	if text == anyOrigin {
		return text, nil
	}
	origin := strings.TrimSuffix(strings.ToLower(text), "/")
	u, err := url.Parse(origin)
	if err != nil || u.Hostname() == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, anyOrigin) {
		return "", fmt.Errorf("%q is not an origin: write it as https://app.example.com or http://localhost:3000", text)
	}
	return strings.TrimSuffix(origin, defaultPorts[u.Scheme]), nil
}

// checkOrigin passes a request with no Origin whatever its Host: a browser
// always sends one with a WebSocket handshake.
func (o Options) checkOrigin(r *http.Request, onLoopback bool) error {
	origin := r.Header.Get("Origin")
	if origin == "" || slices.Contains(o.Origins, anyOrigin) || slices.Contains(o.Origins, strings.ToLower(origin)) {
		return nil
	}
	if err := door.CheckBrowser(r.Host, origin, onLoopback); err != nil {
		return fmt.Errorf("%w: %.200q: %w", ErrOrigin, origin, err)
	}
	return nil
}
