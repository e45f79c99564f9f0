package remoting

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math"
	"net/netip"
)

// Limits of the stored layout, whose lengths the Java client reads as signed.
const (
	MaxTopicBytes      = math.MaxInt8
	MaxPropertiesBytes = math.MaxInt16
)

// Bits of a message's sysFlag.
const (
	FlagCompressed  = 0x1
	FlagMultiTags   = 0x2
	MaskTransaction = 0xC
	MaskCodec       = 0x700

	FlagPrepared   = 0x4
	FlagCommitted  = 0x8
	FlagRolledBack = 0xC

	CodecLZ4       = 0x100
	CodecZstandard = 0x200
	CodecZlib      = 0x300 // which no codec bits mean too

	flagBornHostV6  = 0x10
	flagStoreHostV6 = 0x20
)

const (
	storedMagic = 0xDAA320A7
	// longTopicMagic marks a topic with an int16 length. Only 5.x clients can read that.
	longTopicMagic = 0xDAA320AB
)

// StoredMessage is a message as a pull returns it.
type StoredMessage struct {
	Topic          string
	QueueID        int32
	QueueOffset    int64
	Handle         int64 // upstream's commitLogOffset
	Flag           int32
	SysFlag        int32 // its address bits are ignored, and set from the hosts
	BornMillis     int64
	BornHost       netip.AddrPort
	StoreMillis    int64
	StoreHost      netip.AddrPort
	ReconsumeTimes int32
	Properties     []byte // at most MaxPropertiesBytes
	Body           []byte
	// Before5 is for a reader that lacks the layout for long topics. Its topic is at most 255 bytes long,
	// all of which the Go client can read.
	Before5 bool
}

// Append appends m in this layout:
//
//	int32 size | int32 magic | int32 body CRC | int32 queue | int32 flag |
//	int64 queue offset | int64 handle | int32 sysFlag | int64 born ms | born host |
//	int64 store ms | store host | int32 reconsume times | int64 prepared handle |
//	int32 length + body | byte length + topic | int16 length + properties
func (m *StoredMessage) Append(dst []byte) []byte {
	sysFlag := m.SysFlag &^ (flagBornHostV6 | flagStoreHostV6)
	if isIPv6(m.BornHost) {
		sysFlag |= flagBornHostV6
	}
	if isIPv6(m.StoreHost) {
		sysFlag |= flagStoreHostV6
	}
	start, magic := len(dst), uint32(storedMagic)
	if len(m.Topic) > MaxTopicBytes && !m.Before5 {
		magic = longTopicMagic
	}
	dst = binary.BigEndian.AppendUint32(appendInt32(dst, 0), magic)
	dst = binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(m.Body)&math.MaxInt32)
	dst = appendInt32(appendInt32(dst, m.QueueID), m.Flag)
	dst = appendInt64(appendInt64(dst, m.QueueOffset), m.Handle)
	dst = appendInt32(dst, sysFlag)
	dst = appendHost(appendInt64(dst, m.BornMillis), m.BornHost)
	dst = appendHost(appendInt64(dst, m.StoreMillis), m.StoreHost)
	dst = appendInt64(appendInt32(dst, m.ReconsumeTimes), 0)
	dst = appendLongBytes(dst, m.Body)
	if magic == longTopicMagic {
		dst = appendShortBytes(dst, m.Topic)
	} else {
		dst = append(append(dst, byte(len(m.Topic))), m.Topic...)
	}
	dst = appendShortBytes(dst, m.Properties)
	binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	return dst
}

func isIPv6(host netip.AddrPort) bool { return host.Addr().Unmap().Is6() }

// appendHost appends 4 or 16 bytes of address and an int32 port. The zero
// host becomes 0.0.0.0:0.
func appendHost(dst []byte, host netip.AddrPort) []byte {
	ip := host.Addr().As16()
	if isIPv6(host) {
		dst = append(dst, ip[:]...)
	} else {
		dst = append(dst, ip[12:]...)
	}
	return appendInt32(dst, int32(host.Port()))
}

// AppendOffsetID appends the id from which clients recover a message's broker
// and handle.
func AppendOffsetID(dst []byte, storeHost netip.AddrPort, handle int64) []byte {
	var raw [16 + 4 + 8]byte
	return appendUpperHex(dst, appendInt64(appendHost(raw[:0], storeHost), handle))
}

// AppendUniqueKey appends a value for the UNIQ_KEY property of a message whose
// publisher gave it none. Unlike an offset id, it is the same at any address.
func AppendUniqueKey(dst []byte, storeNanos, handle int64) []byte {
	var raw [16]byte
	return appendUpperHex(dst, appendInt64(appendInt64(raw[:0], storeNanos), handle))
}

func appendUpperHex(dst, raw []byte) []byte {
	const digits = "0123456789ABCDEF"
	for _, b := range raw {
		dst = append(dst, digits[b>>4], digits[b&0xF])
	}
	return dst
}

// BatchItem is one message in the body of a batch send.
type BatchItem struct {
	Flag             int32
	Properties, Body []byte
}

// CutBatchItem returns the first item of a batch and the bytes after it. An
// item is laid out as:
//
//	int32 size | int32 magic | int32 CRC | int32 flag | int32 length + body | int16 length + properties
func CutBatchItem(batch []byte) (item BatchItem, rest []byte, err error) {
	c := cursor{rest: batch}
	c.take(12) // the lengths imply the size, and clients leave magic and CRC zero
	item = BatchItem{Flag: c.int32(), Body: c.longBytes(), Properties: c.shortBytes()}
	if c.overrun {
		return BatchItem{}, nil, fmt.Errorf("%w batch: a length runs past its end", ErrMalformed)
	}
	return item, c.rest, nil
}

// PropertyEnd closes each property of a message.
const PropertyEnd = 0x02

// AppendProperty appends one property. Neither part may hold 0x01 or 0x02.
func AppendProperty[Name string | []byte](dst []byte, name Name, value []byte) []byte {
	dst = append(append(dst, name...), 0x01)
	return append(append(dst, value...), PropertyEnd)
}
