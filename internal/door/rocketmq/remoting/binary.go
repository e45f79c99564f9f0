package remoting

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// languages are the names that a binary header gives by number.
var languages = bytes.Fields([]byte("JAVA CPP DOTNET PYTHON DELPHI ERLANG RUBY OTHER HTTP GO PHP OMS RUST NODE_JS"))

// decodeBinary reads a header of this layout:
//
//	int16 code | byte language | int16 version | int32 opaque | int32 flag |
//	int32 length + remark | int32 length + fields
//
// where a field is int16 length + name, int32 length + value.
func (c *Command) decodeBinary(b []byte) error {
	header := cursor{rest: b}
	c.Code = Code(header.uint16())
	if language := header.take(1); len(language) == 1 && int(language[0]) < len(languages) {
		c.Language = languages[language[0]]
	}
	c.Version = int32(header.uint16())
	c.Opaque = header.int32()
	c.Flag = header.int32()
	c.Remark = header.longBytes()
	fields := cursor{rest: header.longBytes()}
	for len(fields.rest) > 0 {
		if err := c.addField(fields.shortBytes(), fields.longBytes()); err != nil {
			return err
		}
	}
	if header.overrun || fields.overrun {
		return fmt.Errorf("%w binary header: a length runs past its end", ErrMalformed)
	}
	return nil
}

// cursor reads big-endian values. Once it has overrun it yields zeros, so a
// caller checks just once, at the end.
type cursor struct {
	rest    []byte
	overrun bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.rest) {
		*c = cursor{overrun: true}
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) uint16() uint16 {
	if b := c.take(2); !c.overrun {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (c *cursor) int32() int32 {
	if b := c.take(4); !c.overrun {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

func (c *cursor) shortBytes() []byte { return c.take(int(c.uint16())) }
func (c *cursor) longBytes() []byte  { return c.take(int(c.int32())) }

// text is either way of holding a run of bytes.
type text interface{ string | []byte }

func appendInt32(dst []byte, n int32) []byte { return binary.BigEndian.AppendUint32(dst, uint32(n)) }
func appendInt64(dst []byte, n int64) []byte { return binary.BigEndian.AppendUint64(dst, uint64(n)) }

func appendShortBytes[T text](dst []byte, b T) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(b))), b...)
}

func appendLongBytes[T text](dst []byte, b T) []byte {
	return append(appendInt32(dst, int32(len(b))), b...)
}
