package nats

import (
	"cmp"
	"net"
	"runtime"

	"example.com/tribus/internal/door/nats/wire"
)

func (c *conn) info() *wire.Info {
	o := &c.server.options
	info := &wire.Info{
		ServerID:   o.ServerID,
		ServerName: o.ServerName,
		Version:    wire.Version,
		Proto:      wire.ProtocolAsyncInfo,
		Go:         runtime.Version(),
		Headers:    !o.NoHeaders,
		MaxPayload: o.MaxPayloadBytes,
		JetStream:  o.JetStream,
		APILevel:   o.JetStreamLevel,
		Domain:     o.JetStreamDomain,
		ClientID:   c.id,
		LameDuck:   c.server.lameDuck.Load(),
	}
	info.Host, info.Port = splitAddress(c.socket.LocalAddr())
	if !c.overWebSocket() {
		info.Host, info.Port = cmp.Or(o.AdvertiseHost, info.Host), cmp.Or(o.AdvertisePort, info.Port)
	}
	info.ClientIP, _ = splitAddress(c.socket.RemoteAddr())
	return info
}

func splitAddress(address net.Addr) (ip string, port int) {
	if tcp, ok := address.(*net.TCPAddr); ok {
		return tcp.IP.String(), tcp.Port
	}
	return "", 0
}

func (c *conn) connect(text []byte) error {
	if err := c.options.Update(text, !c.server.options.NoHeaders); err != nil {
		return err
	}
	if c.connected {
		c.client.UnsubscribeAll() // as upstream, where the account may have changed
	} else {
		c.keepalive.measure(c.started) // CONNECT answers INFO
	}
	c.connected = true
	c.identity.Store(&Identity{Name: c.options.Name, Lang: c.options.Lang, Version: c.options.Version})
	c.client.NoEcho = !c.options.Echo
	c.parser.Headers = c.options.Headers
	c.headers.Store(c.options.Headers)
	c.confirm()
	return nil
}

// greet follows a PONG. Clients take the first one for the end of the
// handshake, and accept no INFO before it.
func (c *conn) greet() {
	if c.greeted || !c.connected {
		return
	}
	c.greeted = true
	if c.options.Protocol < wire.ProtocolAsyncInfo {
		return
	}
	c.client.Flush()

	// Under the lock, either this INFO tells of lame duck mode or a later one does.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.expectsInfo = true
	info := c.info()
	info.ConnectInfo, info.RemoteAccount = true, wire.GlobalAccount
	c.Send(info.Frame())
}

func (c *conn) announceLameDuck() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.expectsInfo {
		c.Send(c.info().Frame())
	}
}
