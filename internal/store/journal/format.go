package journal

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"strconv"
	"strings"

	"example.com/tribus/internal/store/disk"
)

const (
	magic         = "TRIBUSJL"
	formatVersion = 1

	fileHeaderBytes   = 64
	recordHeaderBytes = 48
	saltBytes         = 8

	fileSuffix = ".journal"
	firstFile  = FileNumber(1)
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func fileName(number FileNumber) string { return fmt.Sprintf("%012d%s", number, fileSuffix) }

func filePath(dir string, number FileNumber) string { return filepath.Join(dir, fileName(number)) }

func parseFileName(name string) (FileNumber, bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(name, fileSuffix), 10, 64)
	return FileNumber(number), err == nil && name == fileName(FileNumber(number))
}

// A salt tells the records of one use of a file from all other bytes.
type salt [saltBytes]byte

func newSalt() (s salt) {
	_, _ = rand.Read(s[:]) // It never fails.
	return s
}

type fileHeader struct {
	number FileNumber
	salt   salt
	size   int64
}

func (h fileHeader) encode() []byte {
	b := make([]byte, fileHeaderBytes)
	copy(b, magic)
	le.PutUint32(b[8:], formatVersion)
	le.PutUint64(b[12:], uint64(h.number))
	copy(b[20:], h.salt[:])
	le.PutUint64(b[28:], uint64(h.size))
	le.PutUint32(b[60:], crc32.Checksum(b[:60], castagnoli))
	return b
}

func decodeFileHeader(path string, b []byte) (fileHeader, error) {
	if len(b) < fileHeaderBytes || string(b[:8]) != magic || le.Uint32(b[60:]) != crc32.Checksum(b[:60], castagnoli) {
		return fileHeader{}, &disk.CorruptError{File: path, Reason: "the file header is damaged"}
	}
	if version := le.Uint32(b[8:]); version != formatVersion {
		return fileHeader{}, &disk.VersionError{File: path, Found: int(version), Supported: formatVersion}
	}
	return fileHeader{number: FileNumber(le.Uint64(b[12:])), salt: salt(b[20:]), size: int64(le.Uint64(b[28:]))}, nil
}

type kind uint16

const (
	kindData kind = iota + 1
	kindSeal
	kindEnd
)

// A cursor is the place of the next record in a file, with all that its checksums depend on.
type cursor struct {
	salt   salt
	offset int64
	chain  uint32
}

func startOfFile(s salt) cursor {
	return cursor{salt: s, offset: fileHeaderBytes, chain: le.Uint32(s[:4])}
}

// appendRecord encodes a record at the cursor and moves past it.
func (c *cursor) appendRecord(dst []byte, k kind, record *Record, synced int64) []byte {
	start := len(dst)
	dst = append(dst, c.salt[:]...)
	dst = le.AppendUint16(dst, uint16(k))
	dst = le.AppendUint16(dst, record.Shard)
	dst = le.AppendUint32(dst, uint32(len(record.Data)))
	dst = le.AppendUint64(dst, uint64(record.Term))
	dst = le.AppendUint64(dst, uint64(record.Index))
	dst = le.AppendUint64(dst, uint64(synced))
	c.chain = c.nextChain(dst[start:], record.Data)
	dst = le.AppendUint32(dst, c.chain)
	dst = le.AppendUint32(dst, c.salt.headerChecksum(dst[start:], c.offset))
	c.offset += recordHeaderBytes + int64(len(record.Data))
	return append(dst, record.Data...)
}

func (c *cursor) nextChain(header recordHeader, data []byte) uint32 {
	return crc32.Update(crc32.Update(c.chain, castagnoli, header[8:40]), castagnoli, data)
}

func (s salt) headerChecksum(header recordHeader, offset int64) uint32 {
	return crc32.Update(le.Uint32(s[4:])^uint32(offset)^uint32(offset>>32), castagnoli, header[8:44])
}

// recordHeader is the bytes at a place where a record header may be.
type recordHeader []byte

func (h recordHeader) kind() kind       { return kind(le.Uint16(h[8:])) }
func (h recordHeader) dataBytes() int64 { return int64(le.Uint32(h[12:])) }
func (h recordHeader) synced() int64    { return int64(le.Uint64(h[32:])) }
func (h recordHeader) chain() uint32    { return le.Uint32(h[40:]) }

func (h recordHeader) record(data []byte) Record {
	return Record{Shard: le.Uint16(h[10:]), Term: Term(le.Uint64(h[16:])), Index: Index(le.Uint64(h[24:])), Data: data}
}

func (h recordHeader) hasSalt(s salt) bool { return len(h) >= saltBytes && salt(h) == s }

func (h recordHeader) hasChecksum(s salt, offset int64) bool {
	return len(h) >= recordHeaderBytes && le.Uint32(h[44:]) == s.headerChecksum(h, offset)
}

func (h recordHeader) valid(s salt, offset int64) bool {
	return h.hasSalt(s) && h.hasChecksum(s, offset) && kindData <= h.kind() && h.kind() <= kindEnd
}
