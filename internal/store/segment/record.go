package segment

import (
	"encoding/binary"
	"hash/crc32"

	"example.com/tribus/internal/message"
)

type (
	// Seq numbers a log's messages from 1. It is never reused.
	Seq uint64
	// Queue numbers a log's queues from 0.
	Queue uint16
	// Offset numbers a queue's messages from 0.
	Offset uint64
)

// Record is a stored message.
type Record struct {
	message.Message
	Seq Seq
	// Time is in Unix nanoseconds, and never falls within a log.
	Time   int64
	Offset Offset
	Queue  Queue
	// Ageless exempts the message from its topic's age limit.
	Ageless bool
}

// A segment file is fileMagic, a version (4 bytes) and records. Integers are little-endian.
//
//	 0  CRC-32C of the rest, seeded with the log's number
//	 4  size of the record
//	 8  sequence
//	16  time
//	24  queue offset
//	32  queue
//	34  subject length
//	36  header length (low 24 bits), dialect (7 bits), ageless (top bit)
//	40  subject, header, body
const (
	fileMagic       = "TSEG"
	fileVersion     = 1
	fileHeaderBytes = 8

	recordHeaderBytes = 40
	agelessBit        = 1 << 31
	dialectShift      = 24

	// MaxSubjectBytes and MaxHeaderBytes are what a record can hold.
	MaxSubjectBytes = 1<<16 - 1
	MaxHeaderBytes  = 1<<dialectShift - 1
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendFileHeader(dst []byte) []byte {
	return binary.LittleEndian.AppendUint32(append(dst, fileMagic...), fileVersion)
}

func (r *Record) encodedBytes() int {
	return recordHeaderBytes + len(r.Subject) + len(r.Header) + len(r.Body)
}

// appendRecord needs dst to have room for the record.
func appendRecord(dst []byte, id LogID, r *Record) []byte {
	size := r.encodedBytes()
	b := dst[len(dst) : len(dst)+size]
	packed := uint32(len(r.Header)) | uint32(r.Dialect)<<dialectShift
	if r.Ageless {
		packed |= agelessBit
	}
	h := b[:recordHeaderBytes]
	binary.LittleEndian.PutUint32(h[4:], uint32(size))
	binary.LittleEndian.PutUint64(h[8:], uint64(r.Seq))
	binary.LittleEndian.PutUint64(h[16:], uint64(r.Time))
	binary.LittleEndian.PutUint64(h[24:], uint64(r.Offset))
	binary.LittleEndian.PutUint16(h[32:], uint16(r.Queue))
	binary.LittleEndian.PutUint16(h[34:], uint16(len(r.Subject)))
	binary.LittleEndian.PutUint32(h[36:], packed)
	n := recordHeaderBytes + copy(b[recordHeaderBytes:], r.Subject)
	n += copy(b[n:], r.Header)
	copy(b[n:], r.Body)
	binary.LittleEndian.PutUint32(h, checksum(id, b))
	return dst[:len(dst)+size]
}

func checksum(id LogID, record []byte) uint32 {
	return crc32.Update(uint32(id), castagnoli, record[4:])
}

// declaredBytes is the size that the record at the start of b claims.
func declaredBytes(b []byte) int { return int(binary.LittleEndian.Uint32(b[4:])) }

func intact(id LogID, record []byte) bool {
	if len(record) < recordHeaderBytes || binary.LittleEndian.Uint32(record) != checksum(id, record) {
		return false
	}
	subjectBytes, headerBytes := partBytes(record)
	return recordHeaderBytes+subjectBytes+headerBytes <= len(record)
}

func partBytes(record []byte) (subject, header int) {
	return int(binary.LittleEndian.Uint16(record[34:])), int(binary.LittleEndian.Uint32(record[36:]) & MaxHeaderBytes)
}

// decode points r into one whole record.
func (r *Record) decode(record []byte) {
	h := record[:recordHeaderBytes]
	packed := binary.LittleEndian.Uint32(h[36:])
	subjectBytes, headerBytes := partBytes(h)
	r.Seq = Seq(binary.LittleEndian.Uint64(h[8:]))
	r.Time = int64(binary.LittleEndian.Uint64(h[16:]))
	r.Offset = Offset(binary.LittleEndian.Uint64(h[24:]))
	r.Queue = Queue(binary.LittleEndian.Uint16(h[32:]))
	r.Dialect = message.Dialect(packed &^ agelessBit >> dialectShift)
	r.Ageless = packed&agelessBit != 0
	headerStart := recordHeaderBytes + subjectBytes
	bodyStart := headerStart + headerBytes
	r.Subject = record[recordHeaderBytes:headerStart:headerStart]
	r.Header = record[headerStart:bodyStart:bodyStart]
	r.Body = record[bodyStart:len(record):len(record)]
}
