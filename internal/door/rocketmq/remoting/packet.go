package remoting

import (
	"bytes"
	"context"
)

// A Packet is a request or response that owns its contents, for the paths where clarity counts for more
// than speed.
type Packet struct {
	Code   Code
	Remark string
	Fields map[string]string
	Body   []byte
}

// Packet returns a copy of the command.
func (c *Command) Packet() Packet {
	p := Packet{Code: c.Code, Remark: string(c.Remark), Fields: make(map[string]string, len(c.Fields)), Body: bytes.Clone(c.Body)}
	for _, f := range c.Fields {
		p.Fields[string(f.Name)] = string(f.Value)
	}
	return p
}

// Append appends the packet as a frame. Of h, all but the code is used.
func (p Packet) Append(dst []byte, h Header) []byte {
	h.Code = p.Code
	f := StartFrame(dst, h, p.Remark)
	for name, value := range p.Fields {
		f.Text(name, value)
	}
	return f.Finish(p.Body)
}

// A Caller is a connected client that a server can send requests to.
type Caller interface {
	// Call waits for the client's response.
	Call(ctx context.Context, request Packet) (Packet, error)
	// Tell sends a one-way request.
	Tell(request Packet)
}
