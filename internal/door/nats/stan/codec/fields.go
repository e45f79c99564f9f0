// Package codec reads the requests of the NATS Streaming protocol and writes its
// responses. They are protobuf messages, handled here field by field: that
// allocates nothing, and registers no name that could clash with a client library
// in the same program.
//
// A decoded request borrows the bytes that it was decoded from.
package codec

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed refuses bytes that are not the expected protobuf message.
var ErrMalformed = errors.New("malformed protobuf message")

// fields walks over a message's fields.
type fields struct {
	rest []byte
	err  error

	// The current field.
	number protowire.Number
	kind   protowire.Type
	varint uint64
	data   []byte
}

func (f *fields) next() bool {
	if len(f.rest) == 0 || f.err != nil {
		return false
	}
	// Most fields are short texts, with one byte for the tag and one for the length.
	if rest := f.rest; len(rest) >= 2 && rest[0]|rest[1] < 0x80 {
		f.number, f.kind = protowire.DecodeTag(uint64(rest[0]))
		if end := 2 + int(rest[1]); f.number > 0 && f.kind == protowire.BytesType && end <= len(rest) {
			f.data, f.rest = rest[2:end], rest[end:]
			return true
		}
	}
	var n int
	if f.number, f.kind, n = protowire.ConsumeTag(f.rest); !f.skip(n) {
		return false
	}
	switch f.kind {
	case protowire.VarintType:
		f.varint, n = protowire.ConsumeVarint(f.rest)
	case protowire.BytesType:
		f.data, n = protowire.ConsumeBytes(f.rest)
	default:
		n = protowire.ConsumeFieldValue(f.number, f.kind, f.rest)
	}
	return f.skip(n)
}

// skip takes a length from protowire, where a negative one is an error.
func (f *fields) skip(n int) bool {
	if n < 0 {
		f.err = ErrMalformed
		return false
	}
	f.rest = f.rest[n:]
	return true
}

func (f *fields) bytes() []byte {
	if f.kind != protowire.BytesType {
		f.err = ErrMalformed
		return nil
	}
	return f.data
}

func (f *fields) string() string { return string(f.bytes()) }

func (f *fields) uint() uint64 {
	if f.kind != protowire.VarintType {
		f.err = ErrMalformed
		return 0
	}
	return f.varint
}

// appendText and appendNumber leave out a zero value, as proto3 does.

func appendText[T string | []byte](dst []byte, number protowire.Number, text T) []byte {
	if len(text) == 0 {
		return dst
	}
	dst = protowire.AppendTag(dst, number, protowire.BytesType)
	return append(protowire.AppendVarint(dst, uint64(len(text))), text...)
}

func appendNumber(dst []byte, number protowire.Number, value uint64) []byte {
	if value == 0 {
		return dst
	}
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), value)
}
