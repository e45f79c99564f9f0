package mesh

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/router"
)

const (
	pingInterval = time.Second
	// maxSilence is how long a node may send nothing before it is taken for dead.
	maxSilence = 5 * time.Second
	// farewellTime is how long it has to read what is pending when this one stops.
	farewellTime = time.Second

	readBufferBytes = 256 << 10
)

var (
	errSilent  = fmt.Errorf("it sent nothing for %v", maxSilence)
	errGoodbye = errors.New("it is shutting down")
)

// link is one connection with another node.
type link struct {
	neighbour *neighbour
	conn      net.Conn
	carrier   *carrier
	routes    *router.Link
	started   time.Time

	profile  atomic.Pointer[Profile] // nil until the node has told all its interest
	rtt      atomic.Int64
	received router.Meter

	// Owned by the reading goroutine.
	handledBytes int // and not yet confirmed
	unmetered    router.Traffic
	address      router.Address
	message      router.Message
	gathering    []*lane // those that the present read has messages for
}

// serve is the life of the link. It returns why that ended.
func (l *link) serve(ctx context.Context) error {
	m := l.neighbour.mesh
	l.routes = m.options.Router.NewLink(l.neighbour.name, l.carrier)
	m.add(l)

	var pinging sync.WaitGroup
	pinging.Go(func() { l.keepAlive(ctx) })
	err := l.readFrames()
	l.carrier.end()
	_ = l.conn.Close()
	pinging.Wait()

	m.remove(l)
	l.routes.Close()
	if writeErr := l.carrier.Close(); errors.Is(err, net.ErrClosed) {
		return cmp.Or(writeErr, err) // a write that fails closes the connection
	}
	return err
}

// keepAlive pings until the link has ended, or says goodbye when ctx does.
func (l *link) keepAlive(ctx context.Context) {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		l.carrier.Send(numbersFrame(pingFrame, uint64(time.Since(l.started))))
		select {
		case <-ticker.C:
		case <-ctx.Done():
		case <-l.carrier.ended:
			return
		}
	}
	// Closing at once could reset the connection, and destroy what is unread.
	l.carrier.Send(numbersFrame(goodbyeFrame))
	select {
	case <-l.carrier.ended:
	case <-time.After(farewellTime):
		_ = l.conn.Close()
	}
}

func (l *link) introduce(self Profile) {
	text, _ := json.Marshal(self) // strings cannot fail
	l.carrier.Send(endFrame(append(beginFrame(nil, profileFrame), text...), 0, 0))
}

// readFrames never waits for a subscriber or a service, so that nothing one of
// them does holds up the rest of the node's traffic.
func (l *link) readFrames() error {
	usual := make([]byte, readBufferBytes)
	buffer, filled := usual, 0
	for {
		_ = l.conn.SetReadDeadline(time.Now().Add(maxSilence)) // if it is closed, the read says so
		n, err := l.conn.Read(buffer[filled:])
		if n == 0 && errors.Is(err, os.ErrDeadlineExceeded) {
			return errSilent
		} else if n == 0 && err != nil {
			return err
		}
		rest, err := l.handleFrames(buffer[:filled+n])
		if err = cmp.Or(l.endRead(), err); err != nil {
			return err
		}
		switch next := frameBytes(rest); {
		case next > maxPendingBytes:
			return errMalformed
		case len(rest) == filled+n && next <= int64(len(buffer)):
			filled += n
			continue
		case next > readBufferBytes:
			buffer = make([]byte, next)
		default:
			buffer = usual
		}
		filled = copy(buffer, rest)
	}
}

func (l *link) handleFrames(data []byte) (rest []byte, err error) {
	for size := frameBytes(data); size <= int64(len(data)) && err == nil; size = frameBytes(data) {
		err, data = l.handle(data[:size]), data[size:]
	}
	return data, err
}

func (l *link) handle(frame []byte) error {
	l.handledBytes += len(frame)
	k, f := openFrame(frame)
	switch k {
	case deliveryFrame:
		if f.delivery(&l.address, &l.message); f.err == nil {
			l.unmetered.Count(&l.message)
			l.routes.Deliver(&l.address, &l.message)
		}
	case forwardFrame:
		var head forwarded
		if f.forward(&head); f.err == nil {
			l.unmetered.Count(&head.message)
			l.gather(head.lane, frame)
		}
	case interestFrame:
		if in := f.interest(); f.err == nil {
			return l.routes.Learn(in)
		}
	case confirmFrame:
		l.carrier.confirm(f.count())
	case creditFrame:
		l.carrier.credit(f.lane(), f.count())
	case pingFrame:
		l.carrier.Send(numbersFrame(pongFrame, f.number(math.MaxInt64)))
	case pongFrame:
		l.rtt.Store(int64(time.Since(l.started)) - int64(f.number(math.MaxInt64)))
	case barrierFrame:
		if err := l.endRead(); err != nil {
			return err
		}
		l.answerBarrier(f.number(math.MaxUint64))
	case passedFrame:
		l.carrier.pass(f.number(math.MaxUint64))
	case profileFrame:
		return l.meet(f.rest)
	case goodbyeFrame:
		return errGoodbye
	default:
		return errMalformed
	}
	return f.err
}

func (l *link) meet(text []byte) error {
	profile := new(Profile)
	if json.Unmarshal(text, profile) != nil {
		return errMalformed
	}
	m := l.neighbour.mesh
	if l.profile.Swap(profile) == nil {
		m.options.Logger.Info("NATS messages flow to and from another node", "node", l.neighbour.name)
	}
	m.noteChange()
	return nil
}

func (l *link) endRead() error {
	if l.unmetered.Messages > 0 {
		l.received.Record(l.unmetered)
	}
	// These point into the read buffer, and would keep a large one from the collector.
	clear(l.address.Queues)
	l.unmetered, l.address.Route, l.message = router.Traffic{}, nil, router.Message{}
	l.routes.Flush()
	if l.handledBytes >= confirmStepBytes {
		l.carrier.Send(numbersFrame(confirmFrame, uint64(l.handledBytes)))
		l.handledBytes = 0
	}
	return l.feedLanes()
}
