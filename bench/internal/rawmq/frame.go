package rawmq

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"strconv"
)

// Code names a request, or the outcome of one.
type Code int16

// Requests.
const (
	Pull         Code = 11
	QueryOffset  Code = 14
	CommitOffset Code = 15
	CreateTopic  Code = 17
	MaxOffset    Code = 30
	GetRoute     Code = 105
	CreateGroup  Code = 200
	Send         Code = 310
)

// NothingNew is the outcome of a pull that waited in vain.
const NothingNew Code = 19

const (
	binaryHeader = 1
	languageGo   = 9
	version      = 479
)

var errShort = errors.New("the server sent a frame that is cut short")

// Fields are a request's named values, encoded.
type Fields []byte

// Text appends a field.
func (f Fields) Text(name, value string) Fields { return field(f, name, value) }

// Bytes appends a field.
func (f Fields) Bytes(name string, value []byte) Fields { return field(f, name, value) }

// Int appends a field.
func (f Fields) Int(name string, value int64) Fields {
	var digits [20]byte
	return field(f, name, strconv.AppendInt(digits[:0], value, 10))
}

func field[T string | []byte](f Fields, name string, value T) Fields {
	f = append(binary.BigEndian.AppendUint16(f, uint16(len(name))), name...)
	return append(binary.BigEndian.AppendUint32(f, uint32(len(value))), value...)
}

func appendRequest(dst []byte, code Code, opaque int32, fields Fields, body []byte) []byte {
	const fixedBytes = 21
	header := fixedBytes + len(fields)
	dst = binary.BigEndian.AppendUint32(dst, uint32(4+header+len(body)))
	dst = binary.BigEndian.AppendUint32(dst, binaryHeader<<24|uint32(header))
	dst = append(binary.BigEndian.AppendUint16(dst, uint16(code)), languageGo)
	dst = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(dst, version), uint32(opaque))
	dst = binary.BigEndian.AppendUint64(dst, 0) // no flags and no remark
	return append(append(binary.BigEndian.AppendUint32(dst, uint32(len(fields))), fields...), body...)
}

// reader takes pieces off the front of some bytes. Past their end it gives nothing, and says so in short.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) take(n int) (piece []byte) {
	if r.short = r.short || n > len(r.rest); !r.short {
		piece, r.rest = r.rest[:n], r.rest[n:]
	}
	return piece
}

func (r *reader) number(bytes int) (n int) {
	for _, b := range r.take(bytes) {
		n = n<<8 | int(b)
	}
	return n
}

// sized takes a length of so many bytes, and what it measures.
func (r *reader) sized(bytes int) []byte { return r.take(r.number(bytes)) }

// Answer is a server's response.
type Answer struct {
	Code                 Code
	Opaque               int32
	remark, fields, body []byte
}

// decode reports whether the frame is an answer, and not a request of the server's own.
func (a *Answer) decode(frame []byte) (bool, error) {
	r := reader{rest: frame[4:]}
	if r.number(1) != binaryHeader {
		return false, errors.New("the server sent a header that is not binary")
	}
	header := reader{rest: r.sized(3)}
	a.Code = Code(header.number(2))
	header.take(3) // language and version
	a.Opaque = int32(header.number(4))
	flags := header.number(4)
	a.remark, a.fields, a.body = header.sized(4), header.sized(4), r.rest
	if header.short {
		return false, errShort
	}
	return flags&1 != 0, nil
}

// Err is nil for a success.
func (a *Answer) Err() error {
	if a.Code == 0 {
		return nil
	}
	return fmt.Errorf("answered %d: %s", a.Code, a.remark)
}

// Int returns a field that holds a number.
func (a *Answer) Int(name string) (int64, error) {
	for r := (reader{rest: a.fields}); len(r.rest) > 0 && !r.short; {
		if key, value := r.sized(2), r.sized(4); string(key) == name {
			return strconv.ParseInt(string(value), 10, 64)
		}
	}
	return 0, fmt.Errorf("the answer has no field %s", name)
}

// Bodies yields the body of each message in the answer to a pull. One that is cut short is empty.
func (a *Answer) Bodies() iter.Seq[[]byte] {
	const beforeBody = 80 // with IPv4 addresses, and after the size
	return func(yield func([]byte) bool) {
		for r := (reader{rest: a.body}); len(r.rest) > 0 && !r.short; {
			stored := reader{rest: r.take(max(r.number(4)-4, 0))}
			if stored.take(beforeBody); !yield(stored.sized(4)) {
				return
			}
		}
	}
}
