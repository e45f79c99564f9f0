package remoting

import "context"

// A Packet is a request or response that owns its contents, for the paths where clarity counts for more
// than speed.
type Packet struct {
	Code   Code
	Remark string
	Fields map[string]string
	Body   []byte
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
