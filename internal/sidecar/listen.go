package sidecar

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/dapr"
)

// An API is one of the things that a sidecar serves.
type API struct {
	// Name is its key in a ports file. With "-port", it is its flag.
	Name  string
	Title string
	serve func(*dapr.Server, net.Listener) error
}

// The APIs.
var (
	HTTP   = &API{"dapr-http", "Dapr HTTP", (*dapr.Server).ServeAPI}
	GRPC   = &API{"dapr-grpc", "Dapr gRPC", (*dapr.Server).ServeGRPC}
	public = &API{"dapr-public", "Dapr health", (*dapr.Server).ServePublic}
)

// A Listener is one address of an API.
type Listener struct {
	*API
	net.Listener
}

// listen returns what it has opened even after an error.
func listen(c *config.Sidecar) (opened []Listener, err error) {
	hosts, publicHost, err := c.ResolveHosts()
	if err != nil {
		return nil, err
	}
	onPort := func(api *API, port uint16, hosts ...netip.Addr) error {
		for _, host := range hosts {
			ln, err := door.Listen(netip.AddrPortFrom(host, port))
			if err != nil {
				return fmt.Errorf("%s cannot listen (choose another port with --%s-port): %w", api.Title, api.Name, err)
			}
			opened = append(opened, Listener{api, ln})
			port = ln.Addr().(*net.TCPAddr).AddrPort().Port() // A free port is the same on each host.
		}
		return nil
	}
	onSocket := func(api *API, protocol string) error {
		ln, err := listenUnix(filepath.Join(c.SocketDir, fmt.Sprintf("dapr-%s-%s.socket", c.App.ID, protocol)))
		if err != nil {
			return fmt.Errorf("--unix-domain-socket: %w", err)
		}
		opened = append(opened, Listener{api, ln})
		return nil
	}

	if c.SocketDir != "" {
		err = errors.Join(onSocket(HTTP, "http"), onSocket(GRPC, "grpc"))
	} else {
		err = errors.Join(onPort(HTTP, c.HTTPPort.Number, hosts...), onPort(GRPC, c.GRPCPort.Number, hosts...))
	}
	if c.PublicPort.Chosen {
		err = errors.Join(err, onPort(public, c.PublicPort.Number, publicHost))
	}
	return opened, err
}

// listenUnix replaces a socket that a killed sidecar has left, and nothing else.
func listenUnix(path string) (net.Listener, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
			return nil, fmt.Errorf("another sidecar listens on %s", path)
		}
		_ = os.Remove(path) // If it is still there, Listen says so.
	}
	return net.Listen("unix", path)
}
