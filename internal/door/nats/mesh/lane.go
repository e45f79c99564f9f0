package mesh

import (
	"cmp"
	"errors"
	"sync"

	"example.com/tribus/internal/door/nats/wire"
	"example.com/tribus/internal/router"
)

// errServiceBehind can only befall the lane of the other node's own publishers,
// which do not wait for credit.
var errServiceBehind = errors.New("this node is too far behind with what the other has forwarded")

// lane serves what one client of another node forwards, as that client's
// connection would if it were here. It outlives a link, so that what comes over the
// next cannot overtake. While idle it holds no goroutine or buffer.
type lane struct {
	number   uint32
	gathered *load // in the present read; the reader's

	mu          sync.Mutex // guards these four
	queue       []*load
	queuedBytes int
	served      []func() // to call after the queue
	running     bool

	// Owned by the lane's goroutine.
	out       *router.Publisher
	current   forwarded
	creditor  *carrier
	owedBytes int
}

// load is the frames that one read had for a lane.
type load struct {
	from   *carrier
	frames []byte
}

var loads = sync.Pool{New: func() any { return new(load) }}

func (l *link) gather(number uint32, frame []byte) {
	lanes := l.neighbour.lanes
	ln := lanes[number]
	if ln == nil {
		ln = &lane{number: number, out: l.routes.NewLane()}
		lanes[number] = ln
	}
	if ln.gathered == nil {
		ln.gathered = loads.Get().(*load)
		ln.gathered.from = l.carrier
		l.gathering = append(l.gathering, ln)
	}
	ln.gathered.frames = append(ln.gathered.frames, frame...)
}

func (l *link) feedLanes() (err error) {
	for _, ln := range l.gathering {
		err = cmp.Or(ln.feed(&l.neighbour.mesh.running), err)
		l.neighbour.busy[ln] = struct{}{}
	}
	l.gathering = l.gathering[:0]
	return err
}

func (ln *lane) feed(running *sync.WaitGroup) error {
	next := ln.gathered
	ln.gathered = nil
	ln.mu.Lock()
	defer ln.mu.Unlock()
	if ln.queuedBytes >= maxPendingBytes {
		return errServiceBehind
	}
	ln.queue, ln.queuedBytes = append(ln.queue, next), ln.queuedBytes+len(next.frames)
	if !ln.running {
		ln.running = true
		running.Go(ln.run)
	}
	return nil
}

func (ln *lane) run() {
	for {
		queue, served, more := ln.take()
		if !more {
			return
		}
		unflushedBytes := 0
		for i, next := range queue {
			ln.serve(next)
			if unflushedBytes += len(next.frames); unflushedBytes >= readBufferBytes || i == len(queue)-1 {
				ln.flush()
				unflushedBytes = 0
			}
			if *next = (load{frames: next.frames[:0]}); cap(next.frames) <= 2*readBufferBytes {
				loads.Put(next)
			}
		}
		for _, fn := range served {
			fn()
		}
	}
}

func (ln *lane) take() (queue []*load, served []func(), more bool) {
	ln.mu.Lock()
	defer ln.mu.Unlock()
	queue, served = ln.queue, ln.served
	ln.queue, ln.served, ln.queuedBytes, ln.running = nil, nil, 0, len(queue)+len(served) > 0
	return queue, served, ln.running
}

func (ln *lane) serve(next *load) {
	if ln.creditor != next.from {
		ln.creditor, ln.owedBytes = next.from, 0
	}
	call, m := &ln.current, &ln.current.message
	for data := next.frames; len(data) > 0; {
		size := frameBytes(data)
		_, f := openFrame(data[:size])
		f.forward(call) // the reader has checked it
		data, ln.owedBytes = data[size:], ln.owedBytes+m.Weight()
		if !ln.out.Call(call.service, m) && call.noResponders && len(m.Reply) > 0 {
			ln.out.Send(&router.Message{Subject: m.Reply, Header: wire.NoResponders(m.Subject)})
		}
	}
	*call = forwarded{}
}

func (ln *lane) flush() {
	ln.out.Flush()
	if ln.owedBytes >= creditStepBytes {
		ln.creditor.Send(numbersFrame(creditFrame, uint64(ln.number), uint64(ln.owedBytes)))
		ln.owedBytes = 0
	}
}
