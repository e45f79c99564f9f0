// Package outbox is the bounded queue in front of a client's socket. Any
// goroutine may send through it, and none ever waits for the client.
//
// Invariants:
//  1. Bytes reach the socket in the order of the Send and Stage calls, and the
//     parts of one call stay together.
//  2. At most one goroutine holds the turn to write. A sender that finds the
//     turn free writes from its own memory, without blocking. Only what is left
//     over, or arrives meanwhile, is copied and given to a writer goroutine.
//  3. With nothing pending, an Outbox holds no goroutine, timer or buffer.
//  4. A client that falls more than MaxPendingBytes behind, or takes nothing
//     for WriteDeadline, has its connection closed.
package outbox

import (
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// The two ways of being a slow consumer.
var (
	ErrOverflow      = errors.New("too much output is pending")
	ErrWriteDeadline = errors.New("a write blocked past its deadline")
)

// Limits say how far a client may fall behind. Both must be positive.
type Limits struct {
	MaxPendingBytes int
	WriteDeadline   time.Duration
}

// Outbox orders and bounds the writes to one connection.
type Outbox struct {
	conn   net.Conn
	limits Limits

	congested atomic.Bool // written under mu
	closing   sync.WaitGroup

	// Owned by whoever holds the turn.
	socket socket
	staged [][]byte

	mu           sync.Mutex
	turnFreed    sync.Cond
	turnTaken    bool
	sealed       bool // accepts nothing more
	behind       bool // see SetBehind
	err          error
	backlog      backlog
	pendingBytes int       // the backlog, plus what the writer took from it
	progressAt   time.Time // when the writer started, or last finished a write
	roomWaiters  map[*func()]struct{}
}

// New returns an Outbox that makes all writes to conn. It closes conn if a
// write fails or a limit is passed, which is how the connection's reader
// learns of it. If the client has hung up, conn stays open, so that its last
// requests can still be read.
func New(conn net.Conn, limits Limits) *Outbox {
	o := &Outbox{conn: conn, limits: limits}
	o.turnFreed.L = &o.mu
	o.socket.attach(conn)
	return o
}

// Send writes or queues parts, which are the caller's again on return. After a
// failure or Close it drops them.
func (o *Outbox) Send(parts ...[]byte) {
	if o.Stage(parts...) {
		o.Push()
	}
}

// Stage is the first half of Send: it fixes the place of parts in the output,
// with no system call. If it returns true, the caller holds the turn, and must
// call Push promptly and leave the bytes unchanged until then.
func (o *Outbox) Stage(parts ...[]byte) (mustPush bool) {
	o.mu.Lock()
	switch {
	case o.sealed:
	case o.turnTaken:
		o.enqueue(parts)
	default:
		o.turnTaken, mustPush = true, true
		o.staged = append(o.staged, parts...)
	}
	o.unlock()
	return mustPush
}

// Push is the second half of Send.
func (o *Outbox) Push() {
	unwritten := skip(o.staged, o.socket.tryWrite(o.staged))

	o.mu.Lock()
	if len(unwritten) > 0 && o.err == nil {
		later := o.backlog
		o.backlog = nil
		o.enqueue(unwritten)
		o.backlog = append(o.backlog, later...)
	}
	clear(o.staged)
	o.staged = o.staged[:0]
	if len(o.backlog) > 0 {
		o.progressAt = time.Now()
		go o.writeBacklog()
	} else {
		o.freeTurn()
	}
	o.unlock()
}

// Close refuses further output, waits until what is pending has been written
// or has failed, and returns the first failure. It leaves a healthy connection
// open; closing the connection first cuts the wait short.
func (o *Outbox) Close() error {
	o.mu.Lock()
	o.sealed = true
	for o.turnTaken {
		o.turnFreed.Wait()
	}
	err := o.err
	o.unlock()
	o.closing.Wait()
	return err
}

// writeBacklog holds the turn until the backlog is empty or a write fails.
func (o *Outbox) writeBacklog() {
	var batch batch
	o.mu.Lock()
	for o.err == nil && len(o.backlog) > 0 {
		size := batch.takeFrom(&o.backlog)
		o.unlock()
		err := batch.writeTo(o.conn, o.limits.WriteDeadline)
		o.mu.Lock()
		o.pendingBytes -= size
		o.progressAt = time.Now()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = ErrWriteDeadline
		}
		if err != nil {
			o.fail(err)
		}
	}
	o.backlog = nil
	o.freeTurn()
	o.unlock()
}

func (o *Outbox) freeTurn() {
	o.turnTaken = false
	o.turnFreed.Broadcast()
}

func (o *Outbox) enqueue(parts [][]byte) {
	for _, part := range parts {
		o.pendingBytes += len(part)
		if o.pendingBytes > o.limits.MaxPendingBytes {
			o.fail(ErrOverflow)
			return
		}
		o.backlog.add(part)
	}
}

// fail drops the backlog and has the connection closed. Closing waits for the
// connection's reader and writer to let go of the socket, which a sender must
// not do, so that is left to a goroutine that Close waits for.
func (o *Outbox) fail(err error) {
	if o.err != nil {
		return
	}
	o.err, o.sealed, o.backlog = err, true, nil
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) {
		return // the reader finds out, after reading what the client sent last
	}
	o.closing.Go(func() { _ = o.conn.Close() })
}

// skip returns parts without their first n bytes.
func skip(parts [][]byte, n int) [][]byte {
	for len(parts) > 0 && n >= len(parts[0]) {
		n -= len(parts[0])
		parts = parts[1:]
	}
	if len(parts) > 0 {
		parts[0] = parts[0][n:]
	}
	return parts
}
