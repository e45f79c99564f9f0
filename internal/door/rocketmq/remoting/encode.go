package remoting

import (
	"encoding/binary"
	"strconv"
)

const languageGo = 9

// Frame is a frame being appended to a buffer: StartFrame, then its fields,
// then Finish.
type Frame struct {
	buf           []byte
	start         int // of the frame in buf
	fieldsStart   int
	serialization Serialization
}

// StartFrame begins a frame at the end of dst.
func StartFrame(dst []byte, h Header, remark string) Frame {
	f := Frame{start: len(dst), serialization: h.Serialization}
	dst = append(dst, make([]byte, preambleBytes)...)
	if h.Serialization == Binary {
		dst = append(binary.BigEndian.AppendUint16(dst, uint16(h.Code)), languageGo)
		dst = binary.BigEndian.AppendUint16(dst, Version)
		dst = appendInt32(appendInt32(dst, h.Opaque), h.Flag)
		dst = appendInt32(appendLongBytes(dst, remark), 0)
	} else {
		dst = strconv.AppendInt(append(dst, `{"code":`...), int64(h.Code), 10)
		dst = strconv.AppendInt(append(dst, `,"language":"GO","version":`...), Version, 10)
		dst = strconv.AppendInt(append(dst, `,"opaque":`...), int64(h.Opaque), 10)
		dst = strconv.AppendInt(append(dst, `,"flag":`...), int64(h.Flag), 10)
		if remark != "" {
			dst = appendJSONString(append(dst, `,"remark":`...), remark)
		}
		dst = append(dst, `,"extFields":{`...)
	}
	f.buf, f.fieldsStart = dst, len(dst)
	return f
}

// Text adds a field.
func (f *Frame) Text(name, value string) { f.Bytes(name, []byte(value)) }

// Int adds a number, as text: the Go client fails on a bare one.
func (f *Frame) Int(name string, value int64) {
	var digits [20]byte
	f.Bytes(name, strconv.AppendInt(digits[:0], value, 10))
}

// Bytes adds a field.
func (f *Frame) Bytes(name string, value []byte) {
	if f.serialization == Binary {
		f.buf = appendLongBytes(appendShortBytes(f.buf, name), value)
		return
	}
	if len(f.buf) > f.fieldsStart {
		f.buf = append(f.buf, ',')
	}
	f.buf = appendJSONString(append(appendJSONString(f.buf, name), ':'), value)
}

// Finish adds the body and returns the extended buffer. The caller keeps the
// frame within MaxFrameBytes.
func (f *Frame) Finish(body []byte) []byte {
	buf := f.buf
	if f.serialization == Binary {
		binary.BigEndian.PutUint32(buf[f.fieldsStart-lengthBytes:], uint32(len(buf)-f.fieldsStart))
	} else {
		buf = append(buf, "}}"...)
	}
	headerBytes := len(buf) - f.start - preambleBytes
	buf = append(buf, body...)
	binary.BigEndian.PutUint32(buf[f.start:], uint32(len(buf)-f.start-lengthBytes))
	binary.BigEndian.PutUint32(buf[f.start+lengthBytes:], uint32(f.serialization)<<24|uint32(headerBytes))
	return buf
}

// AppendResponse appends a response without fields, unless the request was
// one-way.
func AppendResponse(dst []byte, request Header, code Code, remark string, body []byte) []byte {
	if request.IsOneWay() {
		return dst
	}
	f := StartFrame(dst, request.Response(code), remark)
	return f.Finish(body)
}
