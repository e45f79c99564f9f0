package nats

import (
	"errors"
	"log/slog"
	"net"

	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/nats/websocket"
)

// webSocketListener marks its connections as due a handshake, so that one
// Acceptor can run and stop both kinds.
type webSocketListener struct{ net.Listener }

type awaitingUpgrade struct {
	net.Conn
	onLoopback bool
}

func (l webSocketListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &awaitingUpgrade{socket, door.IsLoopback(l.Addr())}, nil
}

func (s *Server) serveSocket(socket net.Conn) {
	if raw, ok := socket.(*awaitingUpgrade); ok {
		upgraded, err := websocket.Upgrade(raw.Conn, raw.onLoopback, s.options.WebSocket)
		if err != nil {
			s.logRefusedUpgrade(socket, err)
			return
		}
		defer upgraded.Close()
		socket = upgraded
	}
	newConn(s, socket).serve()
}

// logRefusedUpgrade makes a refused page stand out, since a browser does not
// tell the page's author why.
func (s *Server) logRefusedUpgrade(socket net.Conn, reason error) {
	log := s.options.Logger.With(slog.String("address", socket.RemoteAddr().String()), "reason", reason)
	if errors.Is(reason, websocket.ErrOrigin) {
		log.Warn("refused a web page; --nats-websocket-origins allows one")
	} else {
		log.Debug("refused a WebSocket handshake")
	}
}

func (c *conn) overWebSocket() bool {
	_, is := c.socket.(*websocket.Conn)
	return is
}
