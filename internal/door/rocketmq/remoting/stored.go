package remoting

import (
	"fmt"
	"net/netip"
)

// CutStoredMessages reads the messages in the answer to a pull, as [StoredMessage.Append] lays them out.
// Their bodies and properties point into b.
func CutStoredMessages(b []byte) ([]StoredMessage, error) {
	var messages []StoredMessage
	for c := (cursor{rest: b}); len(c.rest) > 0; {
		record := cursor{rest: c.take(int(c.int32()) - lengthBytes)}
		m, known := record.storedMessage()
		if c.overrun || record.overrun || !known {
			return nil, fmt.Errorf("%w stored message, after %d good ones", ErrMalformed, len(messages))
		}
		messages = append(messages, m)
	}
	return messages, nil
}

func (c *cursor) storedMessage() (m StoredMessage, known bool) {
	magic := uint32(c.int32())
	c.int32() // the body's CRC, which upstream may leave unset
	m.QueueID, m.Flag, m.QueueOffset, m.Handle, m.SysFlag = c.int32(), c.int32(), c.int64(), c.int64(), c.int32()
	m.BornMillis, m.BornHost = c.int64(), c.host(m.SysFlag&flagBornHostV6 != 0)
	m.StoreMillis, m.StoreHost = c.int64(), c.host(m.SysFlag&flagStoreHostV6 != 0)
	m.SysFlag &^= flagBornHostV6 | flagStoreHostV6
	m.ReconsumeTimes = c.int32()
	c.int64() // the prepared handle
	m.Body = c.longBytes()
	if magic == longTopicMagic {
		m.Topic = string(c.shortBytes())
	} else if length := c.take(1); len(length) == 1 {
		m.Topic = string(c.take(int(length[0])))
	}
	m.Properties = c.shortBytes()
	return m, magic == storedMagic || magic == longTopicMagic
}

func (c *cursor) int64() int64 {
	high := c.int32()
	return int64(high)<<32 | int64(uint32(c.int32()))
}

func (c *cursor) host(isIPv6 bool) netip.AddrPort {
	size := 4
	if isIPv6 {
		size = 16
	}
	addr, _ := netip.AddrFromSlice(c.take(size))
	return netip.AddrPortFrom(addr, uint16(c.int32()))
}

// Append appends the item to the body of a batch, as [CutBatchItem] reads it.
func (item BatchItem) Append(dst []byte) []byte {
	const fixedBytes = 22
	dst = appendInt64(appendInt32(dst, int32(fixedBytes+len(item.Body)+len(item.Properties))), 0)
	return appendShortBytes(appendLongBytes(appendInt32(dst, item.Flag), item.Body), item.Properties)
}
