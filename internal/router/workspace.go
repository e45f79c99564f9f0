package router

import "time"

const (
	// Output is written before Flush once there is this much for one client,
	// or for all of them together.
	maxParcelBytes   = 256 << 10
	maxGatheredBytes = 8 << 20

	// maxKeptBytes bounds the buffers that a workspace keeps for reuse.
	maxKeptBytes = 2 * maxGatheredBytes

	// A body of minLoanBytes or more is written from where it lies, before the
	// call that sends it returns: the copy would cost more than the extra write.
	minLoanBytes = 32 << 10
)

var frameEnd = []byte("\r\n")

// workspace is what a Publisher needs between its first message and Flush.
// Workspaces are pooled, so there are about as many as there are cores, however
// many connections are open.
type workspace struct {
	// A handler may send while its publish is still being routed, so the two
	// keep separate matches.
	published, sent match
	message         Message         // the one being sent
	members         []*subscription // of a queue group that spans patterns
	crossings       []crossing      // of the message being routed
	trace           *trace          // of the message being routed, if it has one

	parcels       []parcel
	parcelBySeat  []int32 // a hint, checked against parcel.to
	gatheredBytes int
	hasLoans      bool
	parts         [3][]byte // the arguments of Sink.Stage, which would escape
	stall         *stall    // the publisher's, if it is one that waits
}

// parcel is the output gathered for one client or link.
type parcel struct {
	to       *outlet
	bytes    []byte
	loan     []byte // a body that follows bytes and is still the sender's
	shift    int    // see gatherers
	traffic  Traffic
	mustPush bool
}

// parcelFor returns c's parcel, which is valid until the next call.
func (w *workspace) parcelFor(c *outlet) *parcel {
	if c.seat < len(w.parcelBySeat) {
		if i := int(w.parcelBySeat[c.seat]); i < len(w.parcels) && w.parcels[i].to == c {
			return &w.parcels[i]
		}
	}
	return w.openParcel(c)
}

func (w *workspace) openParcel(c *outlet) *parcel {
	if missing := c.seat + 1 - len(w.parcelBySeat); missing > 0 {
		w.parcelBySeat = append(w.parcelBySeat, make([]int32, missing)...)
	}
	i := len(w.parcels)
	w.parcelBySeat[c.seat] = int32(i)
	if i < cap(w.parcels) {
		w.parcels = w.parcels[:i+1] // with the buffer it had before
	} else {
		w.parcels = append(w.parcels, parcel{})
	}
	p := &w.parcels[i]
	p.to, p.shift = c, c.gatherers.enter()
	return p
}

// pack completes a frame with m's body. bytes is what unlend returned, with the
// frame's head appended.
func (w *workspace) pack(p *parcel, bytes []byte, m *Message) {
	p.traffic.Count(m)
	if len(m.Body) >= minLoanBytes {
		p.loan, w.hasLoans = m.Body, true
	} else {
		bytes = append(append(bytes, m.Body...), '\r', '\n')
	}
	w.grew(p, bytes)
}

// unlend returns the parcel's bytes with its loan copied in, so that more can
// follow.
func (p *parcel) unlend() []byte {
	if p.loan == nil {
		return p.bytes
	}
	bytes := append(append(p.bytes, p.loan...), frameEnd...)
	p.loan = nil
	return bytes
}

// grew stores a parcel's longer bytes, and keeps the gathered output in bounds.
func (w *workspace) grew(p *parcel, bytes []byte) {
	w.gatheredBytes += len(bytes) - len(p.bytes)
	p.bytes = bytes
	if len(bytes) >= maxParcelBytes || w.gatheredBytes >= maxGatheredBytes {
		w.dispatch()
	}
}

// returnLoans ends the use of the sender's memory.
func (w *workspace) returnLoans() {
	if w.hasLoans {
		w.dispatch()
	}
}

// dispatch hands every parcel to its sink. All are staged before any is pushed,
// which keeps the package's third invariant.
func (w *workspace) dispatch() {
	if len(w.parcels) == 0 {
		return
	}
	congestedBytes, now := 0, time.Since(epoch)
	for i := range w.parcels {
		p := &w.parcels[i]
		if p.traffic.Messages > 0 {
			p.to.delivered.record(p.traffic, now)
		}
		if size := w.stage(p); w.stall != nil && size > 0 && p.to.output.Congested() {
			w.stall.on = append(w.stall.on, p.to.output)
			congestedBytes = max(congestedBytes, size)
		}
		p.to.gatherers.leave(p.shift)
	}
	if congestedBytes > 0 {
		w.stall.bytes += congestedBytes
	}
	keptBytes := 0
	for i := range w.parcels {
		p := &w.parcels[i]
		if p.mustPush {
			p.to.output.Push()
		}
		if keptBytes += cap(p.bytes); keptBytes > maxKeptBytes {
			p.bytes = nil
		}
		*p = parcel{bytes: p.bytes[:0]}
	}
	w.parcels, w.gatheredBytes, w.hasLoans = w.parcels[:0], 0, false
}

func (w *workspace) stage(p *parcel) (size int) {
	if len(p.bytes) == 0 {
		return 0
	}
	parts := append(w.parts[:0], p.bytes)
	if p.loan != nil {
		parts = append(parts, p.loan, frameEnd)
	}
	p.mustPush = p.to.output.Stage(parts...)
	clear(parts)
	return len(p.bytes) + len(p.loan)
}
