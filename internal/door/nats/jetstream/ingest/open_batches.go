package ingest

import (
	"slices"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
)

const (
	maxBatchIDBytes  = 64
	batchIdleTimeout = 10 * time.Second
)

// openBatches are the batches of one kind that have begun and not ended. But for close, its methods
// need mu held.
type openBatches[B comparable] struct {
	maxTotal, maxPerStream int

	mu      sync.Mutex
	streams map[*broker.Topic]*streamBatches[B]
	total   int
	closed  bool
}

type streamBatches[B any] struct {
	byID       map[string]openBatch[B]
	slotsTaken []bool
}

type openBatch[B any] struct {
	batch B
	slot  int
	idle  *time.Timer
}

// find returns an open batch, and puts off its timeout.
func (o *openBatches[B]) find(t *broker.Topic, id []byte) (b B, found bool) {
	if s := o.streams[t]; s != nil {
		if open, found := s.byID[string(id)]; found {
			open.idle.Reset(batchIdleTimeout)
			return open.batch, true
		}
	}
	return b, false
}

func (o *openBatches[B]) hasRoom(t *broker.Topic) bool {
	s := o.streams[t]
	return !o.closed && o.total < o.maxTotal && (s == nil || len(s.byID) < o.maxPerStream)
}

// add opens a batch, and returns its slot: the lowest number that no other open batch of the stream
// has. timedOut, unless nil, is called if the batch is left idle.
func (o *openBatches[B]) add(t *broker.Topic, id string, b B, timedOut func()) (slot int) {
	if o.streams == nil {
		o.streams = map[*broker.Topic]*streamBatches[B]{}
	}
	s := o.streams[t]
	if s == nil {
		s = &streamBatches[B]{byID: map[string]openBatch[B]{}}
		o.streams[t] = s
	}
	if slot = slices.Index(s.slotsTaken, false); slot < 0 {
		slot, s.slotsTaken = len(s.slotsTaken), append(s.slotsTaken, false)
	}
	s.slotsTaken[slot] = true
	s.byID[id] = openBatch[B]{b, slot, time.AfterFunc(batchIdleTimeout, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.remove(t, id, b) && timedOut != nil {
			timedOut()
		}
	})}
	o.total++
	return slot
}

// remove reports whether the batch was still open. Another may have taken its id since.
func (o *openBatches[B]) remove(t *broker.Topic, id string, b B) bool {
	s := o.streams[t]
	if s == nil || s.byID[id].batch != b {
		return false
	}
	open := s.byID[id]
	open.idle.Stop()
	s.slotsTaken[open.slot] = false
	if delete(s.byID, id); len(s.byID) == 0 {
		delete(o.streams, t)
	}
	o.total--
	return true
}

func (o *openBatches[B]) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	for t, s := range o.streams {
		for id, open := range s.byID {
			o.remove(t, id, open.batch)
		}
	}
}
