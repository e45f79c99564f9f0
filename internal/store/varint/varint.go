// Package varint reads and writes the fields of commands and index rows: unsigned varints, and
// bytes that follow their length.
package varint

import (
	"encoding/binary"
	"errors"
)

type integer interface {
	~int | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Append adds a number. A negative one takes ten bytes.
func Append[T integer](dst []byte, n T) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendAll adds each number in turn.
func AppendAll(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = Append(dst, n)
	}
	return dst
}

// AppendBool adds a truth value.
func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// AppendBytes adds a length and that many bytes.
func AppendBytes[T ~string | ~[]byte](dst []byte, b T) []byte {
	return append(Append(dst, len(b)), b...)
}

// ErrMalformed means that the fields read are not the fields written.
var ErrMalformed = errors.New("malformed fields")

// Reader reads fields in the order they were added. After a fault every read gives zero, so a
// caller checks Err once.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads from b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// More reports whether anything is left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Err returns ErrMalformed if any read failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Fail makes Err report a fault that the caller found.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Uint reads a number.
func (r *Reader) Uint() uint64 {
	if len(r.rest) > 0 && r.rest[0] < 0x80 {
		n := r.rest[0]
		r.rest = r.rest[1:]
		return uint64(n)
	}
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Int reads a number that may be negative.
func (r *Reader) Int() int64 { return int64(r.Uint()) }

// Bool reads a truth value.
func (r *Reader) Bool() bool { return r.Uint() != 0 }

// Count reads the number of items that follow, each of which takes a byte or more.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads what AppendBytes added, as a slice of the reader's input.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}
