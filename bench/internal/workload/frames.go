package workload

import (
	"encoding/binary"

	"example.com/tribus/bench/internal/rawnats"
)

// writeBytes is the most that the raw client hands to the kernel at once.
const writeBytes = 128 << 10

// frames is a ring of prebuilt PUB frames of equal length. Sending message i
// only stamps its number into a frame, in the body and in the reply subject.
type frames struct {
	ring       []byte
	slots      int
	frameBytes int
	bodyAt     int
	tokenAt    int // 0 without reply subjects
}

// newFrames prepares messages that cycle through subjects, which must all have
// the same length. With an empty inbox they have no reply subject.
func newFrames(bodies *bodies, replyTo inbox, subjects ...string) *frames {
	var reply, body []byte
	f := new(frames)
	if replyTo != "" {
		reply = replyTo.subject(0)
		f.tokenAt = len("PUB ") + len(subjects[0]) + len(" ") + len(replyTo)
	}
	// The ring ends where both cycles do, so that a slot suits every lap.
	for len(f.ring) < writeBytes || f.slots%fillers != 0 || f.slots%len(subjects) != 0 {
		body = bodies.write(body, f.slots)
		f.ring = rawnats.AppendPub(f.ring, []byte(subjects[f.slots%len(subjects)]), reply, body)
		f.slots++
	}
	f.frameBytes = len(f.ring) / f.slots
	f.bodyAt = f.frameBytes - len("\r\n") - bodies.size
	return f
}

// send writes messages from up to but not including to.
func (f *frames) send(conn *rawnats.Conn, from, to int) error {
	for from < to {
		slot := from % f.slots
		count := min(to-from, f.slots-slot, writeBytes/f.frameBytes)
		chunk := f.ring[slot*f.frameBytes:][:count*f.frameBytes]
		for at := 0; at < len(chunk); at, from = at+f.frameBytes, from+1 {
			binary.LittleEndian.PutUint64(chunk[at+f.bodyAt:], uint64(from))
			if f.tokenAt > 0 {
				binary.LittleEndian.PutUint64(chunk[at+f.tokenAt:], token(from))
			}
		}
		if err := conn.Write(chunk); err != nil {
			return err
		}
	}
	return nil
}
