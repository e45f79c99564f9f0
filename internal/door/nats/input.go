package nats

import (
	"math/bits"
	"net"
	"sync"
)

// A read buffer's size is a power of two. It grows up to maxStreamingBytes for
// a client that keeps filling it, and beyond that only to fit one frame whose
// bytes have really arrived.
const (
	minBufferBytes    = 16 << 10
	maxStreamingBytes = 128 << 10
)

// bufferPools holds *[]byte, by the logarithm of their size.
var bufferPools [bits.UintSize]sync.Pool

func poolFor(size int) *sync.Pool { return &bufferPools[bits.TrailingZeros(uint(size))] }

// input reads from a connection. It holds a buffer only while there is data in
// it, so an idle connection has none.
type input struct {
	conn       net.Conn
	poller     poller
	buffer     *[]byte
	start, end int     // of the bytes not yet consumed
	wantBytes  int     // the buffer size that suits the latest reads
	first      [1]byte // see readPortably
}

func (in *input) attach(conn net.Conn) {
	in.conn, in.wantBytes = conn, minBufferBytes
	in.poller.attach(in)
}

// read waits for more bytes, and returns them after those not yet consumed.
// They are valid until the next read.
func (in *input) read() ([]byte, error) {
	n, err := in.poller.read()
	if n <= 0 && err != nil {
		return nil, err
	}
	in.end += n
	if in.end == len(*in.buffer) {
		in.wantBytes = min(2*in.wantBytes, maxStreamingBytes)
	} else if n < in.wantBytes/8 {
		in.wantBytes = max(in.wantBytes/2, minBufferBytes)
	}
	return (*in.buffer)[in.start:in.end], nil
}

func (in *input) consume(n int) { in.start += n }

func (in *input) empty() bool { return in.start == in.end }

// readPortably serves a connection that cannot be polled. It waits for a
// frame's first byte without a buffer.
func (in *input) readPortably() (int, error) {
	if !in.empty() {
		return in.conn.Read(in.room())
	}
	in.release()
	n, err := in.conn.Read(in.first[:])
	if n > 0 {
		in.room()[0] = in.first[0]
	}
	return n, err
}

// room returns the free space after the unconsumed bytes, which it moves to the
// front of a buffer of the right size.
func (in *input) room() []byte {
	var kept []byte
	old := in.buffer
	if old != nil {
		kept = (*old)[in.start:in.end]
	}
	size := max(in.wantBytes, 1<<bits.Len(uint(len(kept))))
	if old == nil || len(*old) < size {
		if in.buffer, _ = poolFor(size).Get().(*[]byte); in.buffer == nil {
			in.buffer = new(make([]byte, size))
		}
	}
	if in.buffer != old || in.start > 0 {
		in.start, in.end = 0, copy(*in.buffer, kept)
	}
	if in.buffer != old && old != nil {
		poolFor(len(*old)).Put(old)
	}
	return (*in.buffer)[in.end:]
}

func (in *input) release() {
	if in.buffer != nil {
		poolFor(len(*in.buffer)).Put(in.buffer)
		in.buffer, in.start, in.end = nil, 0, 0
	}
}
