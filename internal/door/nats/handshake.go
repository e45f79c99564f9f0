package nats

import (
	"net"
	"runtime"

	"example.com/tribus/internal/door/nats/wire"
)

func (c *conn) info() *wire.Info {
	o := &c.server.options
	info := &wire.Info{
		ServerID:   c.server.id,
		ServerName: o.ServerName,
		Version:    wire.Version,
		Proto:      wire.ProtocolAsyncInfo,
		Go:         runtime.Version(),
		Headers:    true,
		MaxPayload: o.MaxPayloadBytes,
		JetStream:  o.JetStream,
		ClientID:   c.id,
		LameDuck:   c.server.lameDuck.Load(),
	}
	if local, ok := c.socket.LocalAddr().(*net.TCPAddr); ok {
		info.Host, info.Port = local.IP.String(), local.Port
	}
	if remote, ok := c.socket.RemoteAddr().(*net.TCPAddr); ok {
		info.ClientIP = remote.IP.String()
	}
	return info
}

func (c *conn) connect(text []byte) error {
	if err := c.options.Update(text); err != nil {
		return err
	}
	if c.connected {
		c.client.UnsubscribeAll() // as upstream, where the account may have changed
	}
	c.connected = true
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
	info.ConnectInfo, info.RemoteAccount = true, "$G"
	c.Send(info.Frame())
}

func (c *conn) announceLameDuck() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.expectsInfo {
		c.Send(c.info().Frame())
	}
}
