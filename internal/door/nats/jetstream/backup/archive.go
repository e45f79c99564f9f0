package backup

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"

	"example.com/tribus/internal/broker"
)

// An archive is nats-server's own, so that a stream can move either way. It is an S2 stream of magic
// and then entries: the state, each consumer, each message, and one that is empty. An entry is
//
//	name length, time (signed), sequence, header length, body length    as varints
//	name, header, body
//
// A message's name is its subject, and only a message has a sequence.
const (
	magic          = "NATSARC1"
	stateName      = "state.json"
	consumerPrefix = "consumers/"
)

var errNotAnArchive = errors.New("the backup is not in the format of Tribus and nats-server 2.15: take it again from one of those")

type entry struct {
	name, header, body []byte
	time               int64
	seq                broker.Seq
}

// archiveWriter keeps its first error for close.
type archiveWriter struct {
	out  *s2.Writer
	head []byte
	err  error
}

func newArchiveWriter(w io.Writer) *archiveWriter {
	a := &archiveWriter{out: s2.NewWriter(w, s2.WriterConcurrency(1))}
	_, a.err = a.out.Write([]byte(magic))
	return a
}

func (a *archiveWriter) write(e entry) (ok bool) {
	head := binary.AppendVarint(binary.AppendUvarint(a.head[:0], uint64(len(e.name))), e.time)
	for _, n := range [...]uint64{uint64(e.seq), uint64(len(e.header)), uint64(len(e.body))} {
		head = binary.AppendUvarint(head, n)
	}
	a.head = head
	for _, part := range [...][]byte{head, e.name, e.header, e.body} {
		if a.err == nil {
			_, a.err = a.out.Write(part)
		}
	}
	return a.err == nil
}

func (a *archiveWriter) close() error {
	if !a.write(entry{}) {
		return a.err
	}
	return a.out.Close()
}

type archiveReader struct {
	in     *bufio.Reader
	buffer []byte
}

func newArchiveReader(r io.Reader) (*archiveReader, error) {
	a := &archiveReader{in: bufio.NewReader(s2.NewReader(r))}
	start := make([]byte, len(magic))
	if _, err := io.ReadFull(a.in, start); errors.Is(err, errStalled) {
		return nil, err
	} else if string(start) != magic {
		return nil, errNotAnArchive
	}
	return a, nil
}

// read returns an entry that is valid until the next call.
func (a *archiveReader) read() (e entry, err error) {
	number := func() (n uint64) {
		if err == nil {
			n, err = binary.ReadUvarint(a.in)
		}
		return n
	}
	name, zigzag, seq, header, body := number(), number(), number(), number(), number()
	if err == nil && (max(name, header, body) > broker.MaxMessageBytes || name+header+body > broker.MaxMessageBytes) {
		err = errors.New("an entry is too large")
	}
	if err == nil {
		size := int(name + header + body)
		a.buffer = slices.Grow(a.buffer[:0], size)[:size]
		_, err = io.ReadFull(a.in, a.buffer)
	}
	if err != nil {
		return e, fmt.Errorf("the backup is damaged or cut short: %w", err)
	}
	b := a.buffer
	return entry{b[:name], b[name : name+header], b[name+header:], int64(zigzag>>1) ^ -int64(zigzag&1), broker.Seq(seq)}, nil
}
