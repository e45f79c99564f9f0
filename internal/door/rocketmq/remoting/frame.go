// Package remoting is the codec of RocketMQ's remoting protocol: frames, their
// two header encodings, and the message layouts carried in frame bodies.
//
// A frame, with integers in big-endian order:
//
//	int32 length of the rest | byte serialization | uint24 header length | header | body
//
// Decoding works in place and allocates nothing once a Command has been used.
package remoting

import (
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	// MaxFrameBytes is the largest frame, length prefix included, that clients
	// send or accept.
	MaxFrameBytes = 16 << 20

	// Version is the release that outgoing frames claim: 5.3.3, as an ordinal
	// of upstream's version list. Clients withhold features from lower ones.
	Version = 479
	// Version5 is the ordinal of 5.0.0.
	Version5 = 413

	lengthBytes   = 4
	preambleBytes = 8 // length, serialization and header length
	maxFields     = 64
)

// ErrMalformed marks bytes that break the protocol's layouts. After a
// malformed frame nothing more on that connection can be trusted.
var ErrMalformed = errors.New("malformed")

var errTooManyFields = fmt.Errorf("%w header: more than %d fields", ErrMalformed, maxFields)

// Serialization is the encoding of a frame's header.
type Serialization uint8

// The header encodings. Clients read both, whichever they send.
const (
	JSON Serialization = iota
	Binary
)

const (
	flagResponse = 1 << iota
	flagOneWay
)

// Header is the fixed part of a frame's header.
type Header struct {
	Code          Code
	Opaque        int32 // pairs a response with its request
	Flag          int32
	Serialization Serialization
}

// OneWayRequest returns the header of a request that expects no response.
func OneWayRequest(code Code, s Serialization) Header {
	return Header{Code: code, Flag: flagOneWay, Serialization: s}
}

// IsResponse reports whether the frame answers a request.
func (h Header) IsResponse() bool { return h.Flag&flagResponse != 0 }

// IsOneWay reports whether the sender wants no response.
func (h Header) IsOneWay() bool { return h.Flag&flagOneWay != 0 }

// Response returns the header that answers h, in the encoding that h used.
func (h Header) Response(code Code) Header {
	return Header{Code: code, Opaque: h.Opaque, Flag: flagResponse, Serialization: h.Serialization}
}

// Field is one of a header's named strings, which upstream calls extFields.
type Field struct{ Name, Value []byte }

// Command is a decoded frame. Its slices point into the bytes it came from.
type Command struct {
	Header
	// Language and Version are the sender's: the name of one, and an ordinal like the constant Version.
	Language []byte
	Version  int32
	Remark   []byte
	Fields   []Field
	Body     []byte
}

// Clone returns a copy that owns its bytes.
func (c *Command) Clone() *Command {
	buf := make([]byte, 0, c.Bytes())
	own := func(b []byte) []byte {
		buf = append(buf, b...)
		return buf[len(buf)-len(b) : len(buf) : len(buf)]
	}
	clone := &Command{Header: c.Header, Language: own(c.Language), Version: c.Version, Remark: own(c.Remark), Body: own(c.Body)}
	for _, f := range c.Fields {
		clone.Fields = append(clone.Fields, Field{own(f.Name), own(f.Value)})
	}
	return clone
}

// Bytes returns how much text and body the command holds.
func (c *Command) Bytes() int {
	n := len(c.Language) + len(c.Remark) + len(c.Body)
	for _, f := range c.Fields {
		n += len(f.Name) + len(f.Value)
	}
	return n
}

// frameBytes returns the size of the frame that starts b, or 0 if b is too
// short to tell.
func frameBytes(b []byte) (int, error) {
	if len(b) < lengthBytes {
		return 0, nil
	}
	size := int64(binary.BigEndian.Uint32(b)) + lengthBytes
	if size < preambleBytes || size > MaxFrameBytes {
		return 0, fmt.Errorf("%w frame: its size, %d bytes, is outside %d to %d", ErrMalformed, size, preambleBytes, MaxFrameBytes)
	}
	return int(size), nil
}

// Decode reads the frame that starts b and returns its size, or 0 if b holds
// only a part of it. It overwrites the bytes of a complete frame as it undoes
// JSON escapes, so a frame can be decoded only once.
func (c *Command) Decode(b []byte) (int, error) {
	size, err := frameBytes(b)
	if size == 0 || len(b) < size {
		return 0, err
	}
	bodyStart := preambleBytes + int(binary.BigEndian.Uint32(b[lengthBytes:])&0xFFFFFF)
	if bodyStart > size {
		return 0, fmt.Errorf("%w frame: the header is longer than the frame", ErrMalformed)
	}
	*c = Command{Fields: c.Fields[:0], Body: b[bodyStart:size:size]}
	c.Serialization = Serialization(b[lengthBytes])
	switch header := b[preambleBytes:bodyStart]; c.Serialization {
	case JSON:
		err = c.decodeJSON(header)
	case Binary:
		err = c.decodeBinary(header)
	default:
		err = fmt.Errorf("%w frame: unknown serialization %d", ErrMalformed, c.Serialization)
	}
	if err != nil {
		return 0, err
	}
	return size, nil
}

// Field returns the value of a field, or nil. The protocol does not tell an
// empty value from a missing one.
func (c *Command) Field(name string) []byte {
	for i := range c.Fields {
		// A send's names are all one letter long, so that letter saves a call for each.
		if own := c.Fields[i].Name; len(own) == len(name) && (name == "" || own[0] == name[0]) && string(own) == name {
			return c.Fields[i].Value
		}
	}
	return nil
}

func (c *Command) addField(name, value []byte) error {
	if len(c.Fields) == maxFields {
		return errTooManyFields
	}
	if len(value) > 0 {
		c.Fields = append(c.Fields, Field{name, value})
	}
	return nil
}
