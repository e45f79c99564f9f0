package journal

import (
	"bytes"
	"fmt"
	"io"

	"example.com/tribus/internal/store/disk"
)

const readAheadBytes = 128 << 10

// A reader reads one file through a window, which grows only for a larger record.
type reader struct {
	file   io.ReaderAt
	path   string
	size   int64
	header fileHeader

	window       []byte
	windowOffset int64
}

// start points the reader at a file and checks its header. It keeps the window's memory.
func (r *reader) start(file io.ReaderAt, size int64, path string, number FileNumber) error {
	*r = reader{file: file, path: path, size: size, window: r.window[:0]}
	b, err := r.view(0, fileHeaderBytes)
	if err != nil {
		return err
	}
	if r.header, err = decodeFileHeader(path, b); err != nil {
		return err
	}
	if r.header.number != number {
		return r.corrupt(0, fmt.Sprintf("its header is that of file %d", r.header.number))
	}
	if size < r.header.size {
		return r.corrupt(size, fmt.Sprintf("the file was cut short from %d bytes", r.header.size))
	}
	return nil
}

func (r *reader) corrupt(offset int64, reason string) error {
	return &disk.CorruptError{File: r.path, Offset: offset, Reason: reason}
}

// view returns the bytes from offset on: at least n of them, unless the file
// ends first. They are valid until the next call.
func (r *reader) view(offset, n int64) ([]byte, error) {
	n = min(n, r.size-offset)
	if offset < r.windowOffset || offset+n > r.windowOffset+int64(len(r.window)) {
		n = min(max(n, readAheadBytes), r.size-offset)
		if int64(cap(r.window)) < n {
			r.window = make([]byte, n)
		}
		r.window, r.windowOffset = r.window[:n], offset
		if read, err := r.file.ReadAt(r.window, offset); int64(read) < n {
			return nil, fmt.Errorf("read %s at offset %d: %w", r.path, offset, err)
		}
	}
	return r.window[offset-r.windowOffset:], nil
}

// An extent is the unbroken run of records at the start of a file.
type extent struct {
	cursor       // just past the last record
	synced int64 // how much of the run its records prove was synced
	ended  bool  // The last record is an end record.
}

func (e extent) isEmpty() bool { return e.offset == fileHeaderBytes }

// records follows the chain as far as it holds, passing the data records to visit.
func (r *reader) records(visit func(Record) error) (extent, error) {
	run := extent{cursor: startOfFile(r.header.salt), synced: fileHeaderBytes}
	for !run.ended {
		header, data, err := r.recordAt(run.cursor)
		if header == nil {
			return run, err
		}
		if header.kind() == kindData {
			if err := visit(header.record(data)); err != nil {
				return run, err
			}
		}
		run.offset += recordHeaderBytes + int64(len(data))
		run.chain, run.synced, run.ended = header.chain(), header.synced(), header.kind() == kindEnd
	}
	return run, nil
}

// recordAt returns a nil header unless an intact record continues the chain at c.
func (r *reader) recordAt(c cursor) (header recordHeader, data []byte, err error) {
	if header, err = r.view(c.offset, recordHeaderBytes); err != nil || !header.valid(c.salt, c.offset) {
		return nil, nil, err
	}
	length := recordHeaderBytes + header.dataBytes()
	if length > r.size-c.offset {
		return nil, nil, nil
	}
	if header, err = r.view(c.offset, length); err != nil {
		return nil, nil, err
	}
	data = header[recordHeaderBytes:length:length]
	if header.chain() != c.nextChain(header, data) {
		return nil, nil, nil
	}
	return header, data, nil
}

// debris looks for what is left of records from stop on, where the chain broke.
// It returns where that ends, or stop if there is none. If one of the records
// says that the bytes at stop had been synced, the file is corrupt.
func (r *reader) debris(stop int64) (end int64, err error) {
	s := r.header.salt
	end = stop
	for offset := stop; offset < r.size; {
		var header recordHeader
		if header, err = r.view(offset, recordHeaderBytes); err != nil {
			return 0, err
		}
		switch {
		case header.valid(s, offset) && header.synced() > stop:
			return 0, r.corrupt(stop, fmt.Sprintf("the record is damaged, and the one at offset %d shows that it had been synced", offset))
		case header.valid(s, offset):
			end = min(offset+recordHeaderBytes+header.dataBytes(), r.size)
		case header.hasSalt(s) && offset >= end, offset == stop && header.hasChecksum(s, offset):
			end = r.size // A damaged header, so its length is unknown.
		}
		if offset, err = r.findSalt(offset + 1); err != nil {
			return 0, err
		}
	}
	return end, nil
}

// findSalt returns the next offset that holds the salt, or else the file's size.
func (r *reader) findSalt(offset int64) (int64, error) {
	for r.size-offset >= saltBytes {
		b, err := r.view(offset, saltBytes)
		if err != nil {
			return 0, err
		}
		if i := bytes.Index(b, r.header.salt[:]); i >= 0 {
			return offset + int64(i), nil
		}
		offset += int64(len(b)) - (saltBytes - 1)
	}
	return r.size, nil
}
