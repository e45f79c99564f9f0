package workload

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

const (
	indexBytes = 8
	// fillers is how many different tails bodies have. It is small so that they
	// stay in the cache, and above one so that a neighbour's bytes do not pass.
	fillers = 16
)

// bodies makes and checks message bodies. Body i is the number i and then seeded
// random bytes, so one comparison catches loss, repeats, reordering and damage.
type bodies struct {
	size  int
	noise []byte
}

func newBodies(size int, seed uint64) *bodies {
	random := rand.New(rand.NewPCG(seed, 0))
	noise := make([]byte, size+fillers)
	for i := range noise {
		noise[i] = byte(random.Uint32())
	}
	return &bodies{size: size, noise: noise}
}

func (b *bodies) filler(i int) []byte {
	return b.noise[uint(i)%fillers:][:b.size-indexBytes]
}

// write returns body i, reusing the memory of buf.
func (b *bodies) write(buf []byte, i int) []byte {
	return append(binary.LittleEndian.AppendUint64(buf[:0], uint64(i)), b.filler(i)...)
}

// number returns which body this claims to be.
func (*bodies) number(body []byte) int {
	var index [indexBytes]byte
	copy(index[:], body)
	return int(binary.LittleEndian.Uint64(index[:]))
}

// check fails unless body is body i.
func (b *bodies) check(body []byte, i int) error {
	if len(body) != b.size {
		return fmt.Errorf("message %d has %d bytes, want %d", i, len(body), b.size)
	}
	if got := b.number(body); got != i {
		return fmt.Errorf("got message %d, want message %d", got, i)
	}
	if !bytes.Equal(body[indexBytes:], b.filler(i)) {
		return fmt.Errorf("message %d is damaged", i)
	}
	return nil
}
