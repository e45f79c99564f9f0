package outbox

import (
	"net"
	"sync"
	"time"
)

const (
	chunkBytes = 32 << 10

	// batchChunks bounds one blocking write, so that a slow client's progress
	// is seen often and the deadline measures a stop, not a long backlog.
	batchChunks = 8
)

type chunk struct {
	data *[chunkBytes]byte
	size int
}

var chunkPool = sync.Pool{New: func() any { return new([chunkBytes]byte) }}

// backlog is copied output, oldest first.
type backlog []chunk

func (b *backlog) add(p []byte) {
	for len(p) > 0 {
		if len(*b) == 0 || (*b)[len(*b)-1].size == chunkBytes {
			*b = append(*b, chunk{data: chunkPool.Get().(*[chunkBytes]byte)})
		}
		last := &(*b)[len(*b)-1]
		n := copy(last.data[last.size:], p)
		last.size += n
		p = p[n:]
	}
}

// batch is the chunks of one blocking write.
type batch struct {
	chunks  [batchChunks]chunk
	count   int
	vectors [batchChunks][]byte
	buffers net.Buffers
}

// takeFrom moves the oldest chunks into the batch and returns their size.
func (b *batch) takeFrom(from *backlog) (size int) {
	b.count = copy(b.chunks[:], *from)
	clear((*from)[:b.count])
	*from = (*from)[b.count:]
	for i, c := range b.chunks[:b.count] {
		b.vectors[i] = c.data[:c.size]
		size += c.size
	}
	return size
}

// writeTo writes the batch and gives its chunks back to the pool.
func (b *batch) writeTo(conn net.Conn, deadline time.Duration) error {
	// A connection that refuses a deadline is closed, and the write says so.
	_ = conn.SetWriteDeadline(time.Now().Add(deadline))
	b.buffers = b.vectors[:b.count]
	_, err := b.buffers.WriteTo(conn)
	_ = conn.SetWriteDeadline(time.Time{})
	for _, c := range b.chunks[:b.count] {
		chunkPool.Put(c.data)
	}
	return err
}
