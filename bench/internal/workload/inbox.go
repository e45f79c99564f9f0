package workload

import (
	"encoding/binary"
	"fmt"

	"github.com/nats-io/nats.go"

	"example.com/tribus/bench/internal/rawnats"
)

const tokenBytes = 8

// inbox is the prefix of a connection's reply subjects. As in client libraries,
// one wildcard subscription covers a different subject for every request.
type inbox string

func newInbox() inbox { return inbox(nats.NewInbox() + ".") }

func (in inbox) wildcard() string { return string(in) + "*" }

func (in inbox) subject(i int) []byte { return in.appendSubject(nil, i) }

func (in inbox) appendSubject(dst []byte, i int) []byte {
	return binary.LittleEndian.AppendUint64(append(dst, in...), token(i))
}

// token spells the low 32 bits of i as eight letters, one for each four bits.
func token(i int) uint64 {
	x := uint64(uint32(i))
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & 0x0f0f0f0f0f0f0f0f
	return x + 'a'*0x0101010101010101
}

// checkReply fails unless m answers request i and is not a status.
func (in inbox) checkReply(m *rawnats.Msg, i int) error {
	if len(m.Header) > 0 {
		return fmt.Errorf("request %d got %q", i, m.Header)
	}
	if len(m.Subject) != len(in)+tokenBytes || binary.LittleEndian.Uint64(m.Subject[len(in):]) != token(i) {
		return fmt.Errorf("got a reply on %q, want the reply to request %d on %q", m.Subject, i, in.subject(i))
	}
	return nil
}
