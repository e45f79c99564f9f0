package dapr

import (
	"bytes"
	"sync"

	"example.com/tribus/binder"
)

// maxPooledBytes keeps a rare large message from pinning its buffers.
const maxPooledBytes = 256 << 10

// A scratch is the memory that one publish or delivery works in.
type scratch struct {
	body    bytes.Buffer
	event   []byte
	message binder.Message
	parcel  parcel
}

var scratchPool = sync.Pool{New: func() any { return new(scratch) }}

func getScratch() *scratch { return scratchPool.Get().(*scratch) }

func (s *scratch) release() {
	if s.body.Cap() > maxPooledBytes || cap(s.event) > maxPooledBytes {
		return
	}
	s.body.Reset()
	s.event = s.event[:0]
	s.message, s.parcel = binder.Message{}, parcel{}
	scratchPool.Put(s)
}
