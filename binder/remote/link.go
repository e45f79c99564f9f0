package remote

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"time"

	"example.com/tribus/internal/store/varint"
)

const (
	heartbeatInterval = time.Second
	// silenceLimit is how long a dead peer keeps its messages if its connection stays open.
	silenceLimit = 10 * time.Second

	lengthBytes     = 4
	readBufferBytes = 64 << 10
	// Messages wait for room above crowdedBytes of unwritten output. Other frames never
	// wait, and end the link at maxUnwrittenBytes.
	crowdedBytes      = 1 << 20
	maxUnwrittenBytes = 2 * maxFrameBytes
)

var errNotReading = errors.New("the peer does not read what it is sent")

// A link carries frames over one connection. Any goroutine may send, and what
// they send while a write is under way goes out in the next.
type link struct {
	conn net.Conn
	in   *bufio.Reader
	// patience is how long a read waits. The reader owns it.
	patience time.Duration

	alive   context.Context // its cause is why the link ended
	end     context.CancelCauseFunc
	wake    chan struct{}
	closing chan struct{}
	written chan struct{} // closed when the writer has gone

	mu   sync.Mutex
	out  []byte
	room chan struct{} // if senders wait, closed when out is emptied
}

// newLink reads on from handshake, which may have buffered the first frames.
func newLink(conn net.Conn, handshake *bufio.Reader) *link {
	early, _ := handshake.Peek(handshake.Buffered()) // What is buffered is there to see.
	l := &link{
		conn: conn, patience: silenceLimit,
		wake: make(chan struct{}, 1), closing: make(chan struct{}), written: make(chan struct{}),
	}
	l.in = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(early), impatientReader{l}), readBufferBytes)
	l.alive, l.end = context.WithCancelCause(context.Background())
	go l.write()
	return l
}

type impatientReader struct{ *link }

func (r impatientReader) Read(p []byte) (int, error) {
	_ = r.conn.SetReadDeadline(time.Now().Add(r.patience)) // If this fails, so does the read.
	return r.conn.Read(p)
}

// fail ends the link at once.
func (l *link) fail(cause error) {
	l.end(cause)
	l.conn.Close()
}

// flushAndEnd ends the link once what was sent is written. It may be called once.
func (l *link) flushAndEnd(cause error) {
	close(l.closing)
	_ = l.conn.SetWriteDeadline(time.Now().Add(heartbeatInterval)) // If this fails, so does the write.
	<-l.written
	l.fail(cause)
}

// serve passes each frame to handle until the link ends, and returns why it did.
func (l *link) serve(handle func(frame) error) error {
	for l.alive.Err() == nil {
		f, err := readFrame(l.in)
		if err == nil && f.kind != kindHeartbeat {
			err = handle(f)
		}
		if err != nil {
			l.fail(err)
		}
	}
	<-l.written
	return context.Cause(l.alive)
}

func readFrame(in *bufio.Reader) (frame, error) {
	prefix, err := in.Peek(lengthBytes)
	if err != nil {
		return frame{}, err
	}
	size := binary.BigEndian.Uint32(prefix)
	if size > maxFrameBytes {
		return frame{}, fmt.Errorf("%w: a frame of %d bytes", errProtocol, size)
	}
	_, _ = in.Discard(lengthBytes) // They were just seen.

	// Memory grows with what arrives, not with what the peer claims.
	var data []byte
	for missing := int(size); missing > 0; {
		step := min(missing, max(len(data), readBufferBytes))
		data = append(data, make([]byte, step)...)
		if _, err := io.ReadFull(in, data[len(data)-step:]); err != nil {
			return frame{}, err
		}
		missing -= step
	}
	return parseFrame(data)
}

// appendFrame calls fields, unless nil, to append them.
func appendFrame(dst []byte, k kind, id uint64, fields func([]byte) []byte) []byte {
	start := len(dst)
	dst = varint.Append(append(dst, 0, 0, 0, 0, byte(k)), id)
	if fields != nil {
		dst = fields(dst)
	}
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthBytes))
	return dst
}

// send queues a frame without waiting. On a link that has ended it does nothing.
func (l *link) send(k kind, id uint64, fields func([]byte) []byte) {
	l.mu.Lock()
	l.queueAndUnlock(k, id, fields)
}

// sendMessages is send for a frame that may be large. It fails only if ctx ends.
func (l *link) sendMessages(ctx context.Context, k kind, id uint64, fields func([]byte) []byte) error {
	for l.mu.Lock(); len(l.out) > crowdedBytes; l.mu.Lock() {
		if l.room == nil {
			l.room = make(chan struct{})
		}
		room := l.room
		l.mu.Unlock()
		select {
		case <-room:
		case <-l.alive.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	l.queueAndUnlock(k, id, fields)
	return nil
}

func (l *link) queueAndUnlock(k kind, id uint64, fields func([]byte) []byte) {
	first, overflowing := len(l.out) == 0, len(l.out) > maxUnwrittenBytes
	if !overflowing {
		l.out = appendFrame(l.out, k, id, fields)
	}
	l.mu.Unlock()
	if overflowing {
		l.fail(errNotReading)
	} else if first {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

func (l *link) write() {
	defer close(l.written)
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	var batch []byte
	for last := false; !last; {
		select {
		case <-l.wake:
			runtime.Gosched() // Those who are about to send can then share the write.
		case <-heartbeat.C:
			l.send(kindHeartbeat, 0, nil)
		case <-l.closing:
			last = true
		case <-l.alive.Done():
			return
		}
		if batch = l.swap(batch); len(batch) == 0 {
			continue
		}
		if _, err := l.conn.Write(batch); err != nil {
			l.fail(err)
		}
	}
}

// swap returns what is to be written, and reuses a buffer that has been.
func (l *link) swap(spent []byte) []byte {
	if cap(spent) > 2*crowdedBytes {
		spent = nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	batch := l.out
	l.out = spent[:0]
	if l.room != nil {
		close(l.room)
		l.room = nil
	}
	return batch
}
