package message

import (
	"bytes"
	"encoding/binary"
	"iter"
	"net/netip"
)

const (
	propertyNameEnd  = 0x01
	propertyValueEnd = 0x02

	// flag, sysFlag, reconsume times, born time, born port, and the length of the born address.
	attributeBytes = 4 + 4 + 4 + 8 + 2 + 1
)

// RocketMQAttributes are the fields of a RocketMQ message that are neither property nor body.
type RocketMQAttributes struct {
	Flag, SysFlag, ReconsumeTimes int32
	BornMillis                    int64
	BornHost                      netip.AddrPort
}

// AppendRocketMQHeader appends a header in the RocketMQ dialect: the attributes, then the
// properties as they came off the wire.
func AppendRocketMQHeader(dst []byte, a RocketMQAttributes, properties []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(dst, uint32(a.Flag))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(a.SysFlag))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(a.ReconsumeTimes))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(a.BornMillis))
	dst = binary.LittleEndian.AppendUint16(dst, a.BornHost.Port())
	address := a.BornHost.Addr().AsSlice()
	dst = append(append(dst, byte(len(address))), address...)
	return append(dst, properties...)
}

// RocketMQAttributes is zero for a message that came through another door.
func (m *Message) RocketMQAttributes() RocketMQAttributes {
	end := m.attributesEnd()
	if end == 0 {
		return RocketMQAttributes{}
	}
	h := m.Header
	address, _ := netip.AddrFromSlice(h[attributeBytes:end])
	return RocketMQAttributes{
		Flag:           int32(binary.LittleEndian.Uint32(h)),
		SysFlag:        int32(binary.LittleEndian.Uint32(h[4:])),
		ReconsumeTimes: int32(binary.LittleEndian.Uint32(h[8:])),
		BornMillis:     int64(binary.LittleEndian.Uint64(h[12:])),
		BornHost:       netip.AddrPortFrom(address, binary.LittleEndian.Uint16(h[20:])),
	}
}

// attributesEnd is zero if the header holds no attributes.
func (m *Message) attributesEnd() int {
	if m.Dialect != RocketMQ || len(m.Header) < attributeBytes {
		return 0
	}
	return min(attributeBytes+int(m.Header[attributeBytes-1]), len(m.Header))
}

func (m *Message) properties() []byte { return m.Header[m.attributesEnd():] }

// Properties yields each name and value in RocketMQ's property text.
func Properties(text []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) { eachProperty(text, yield) }
}

func eachProperty(properties []byte, yield func(name, value []byte) bool) {
	for len(properties) > 0 {
		var property []byte
		property, properties, _ = bytes.Cut(properties, []byte{propertyValueEnd})
		name, value, ok := bytes.Cut(property, []byte{propertyNameEnd})
		if ok && len(name) > 0 && !yield(name, value) {
			return
		}
	}
}

// AppendRocketMQProperties appends the message's headers as RocketMQ's property text.
func (m *Message) AppendRocketMQProperties(dst []byte) []byte {
	if m.Dialect == RocketMQ {
		return append(dst, m.properties()...)
	}
	isSeparator := func(c byte) bool { return c == propertyNameEnd || c == propertyValueEnd }
	for name, value := range m.Headers() {
		dst = append(AppendEscaped(dst, name, isSeparator), propertyNameEnd)
		dst = append(AppendEscaped(dst, value, isSeparator), propertyValueEnd)
	}
	return dst
}
