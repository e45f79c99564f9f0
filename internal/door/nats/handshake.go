package nats

import (
	"cmp"
	"net"
	"runtime"
	"slices"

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
	c.describeCluster(info)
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
	c.client.NoEcho, c.client.NoResponders = !c.options.Echo, c.options.NoResponders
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

	// Under the lock, either this INFO tells of a change or a later one does.
	c.mu.Lock()
	defer c.mu.Unlock()
	info := c.info()
	info.ConnectInfo, info.RemoteAccount = true, wire.GlobalAccount
	c.told = &news{info.LameDuck, info.ConnectURLs}
	c.Send(info.Frame())
}

// news is the part of INFO that can change.
type news struct {
	lameDuck bool
	urls     []string
}

// updateInfo sends an INFO if the client accepts one and has not heard the news.
func (c *conn) updateInfo() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.told == nil {
		return
	}
	info, before := c.info(), *c.told
	*c.told = news{info.LameDuck, info.ConnectURLs}
	// Clients call the program's handler for each INFO that has this.
	info.LameDuck = info.LameDuck && !before.lameDuck
	if info.LameDuck || !slices.Equal(info.ConnectURLs, before.urls) {
		c.Send(info.Frame())
	}
}
