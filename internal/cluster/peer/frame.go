package peer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

const (
	frameHeaderBytes = 4
	// Up to this size, copying a payload behind its header is cheaper than a
	// second write.
	maxJoinedBytes = 32 << 10
)

// WriteFrame writes payload behind its length, as 4 little-endian bytes.
// Concurrent writers must take turns.
func WriteFrame(w io.Writer, payload []byte) error { return writeFrame(w, nil, payload) }

// writeFrame writes one frame that holds prefix and then payload.
func writeFrame(w io.Writer, prefix, payload []byte) error {
	size := len(prefix) + len(payload)
	if uint64(size) > math.MaxUint32 {
		return fmt.Errorf("a frame of %d bytes is too long", size)
	}
	joined := min(len(payload), maxJoinedBytes)
	head := binary.LittleEndian.AppendUint32(make([]byte, 0, frameHeaderBytes+len(prefix)+joined), uint32(size))
	head = append(append(head, prefix...), payload[:joined]...)
	_, err := w.Write(head)
	if err == nil && joined < len(payload) {
		_, err = w.Write(payload[joined:])
	}
	return err
}

// ReadFrame reads one frame of at most maxBytes into a new slice. It returns
// io.EOF only between frames.
func ReadFrame(r io.Reader, maxBytes int) ([]byte, error) {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(header[:])
	if int64(size) > int64(maxBytes) {
		return nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, maxBytes)
	}
	payload := make([]byte, size)
	if _, err := io.ReadFull(r, payload); err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, err
	}
	return payload, nil
}
