package segment

import "sync"

// A reader starts with small reads and doubles them for as long as it keeps going.
const (
	minReadBytes = 8 << 10
	maxReadBytes = 256 << 10
)

var readBuffers = sync.Pool{New: func() any { return new([maxReadBytes]byte) }}

// window walks the records of one segment, holes included, wherever their bytes are.
type window struct {
	log      *Log
	segment  *segment
	position int64
	// data holds the bytes from position on, as far as they are loaded.
	data     []byte
	fromDisk bool
	// record is the one at position, if size is not zero.
	record Record
	size   int

	buffer    *[maxReadBytes]byte
	readBytes int
}

func (w *window) moveTo(s *segment, position int64) {
	w.segment, w.position, w.data, w.size = s, position, nil, 0
}

// release gives up the window's memory, but not its place.
func (w *window) release() {
	w.moveTo(w.segment, w.position)
	w.record = Record{}
	w.readBytes /= 4
	if w.buffer != nil {
		readBuffers.Put(w.buffer)
		w.buffer = nil
	}
}

// skip moves past the record that peek returned.
func (w *window) skip() {
	w.data = w.data[w.size:]
	w.position += int64(w.size)
	w.size = 0
}

// loaded reports whether peek can answer without a load.
func (w *window) loaded() bool {
	return len(w.data) >= recordHeaderBytes && declaredBytes(w.data) <= len(w.data)
}

// peek returns the record at the window's position, or nil at the end of the segment. It is valid
// until the next peek or release.
func (w *window) peek() (*Record, error) {
	if w.size > 0 {
		return &w.record, nil
	}
	if !w.loaded() {
		if err := w.load(); err != nil || len(w.data) == 0 {
			return nil, err
		}
	}
	record := w.data[:declaredBytes(w.data)]
	if w.fromDisk && !intact(w.log.id, record) {
		return nil, w.corrupt("a record fails its checksum")
	}
	w.record.decode(record)
	w.size = len(record)
	return &w.record, nil
}

// load makes data begin with a whole record, or leaves it empty at the end of the segment.
func (w *window) load() error {
	w.position = max(w.position, fileHeaderBytes)
	w.log.mu.Lock()
	data, diskEnd := w.segment.inMemory(w.position)
	w.log.mu.Unlock()

	w.data, w.fromDisk = data, data == nil
	if w.fromDisk {
		if w.position >= diskEnd {
			return nil
		}
		w.readBytes = min(max(2*w.readBytes, minReadBytes), maxReadBytes)
		if err := w.read(min(int64(w.readBytes), diskEnd-w.position)); err != nil {
			return err
		}
	}
	if !w.fromDisk || w.loaded() {
		return nil
	}
	if len(w.data) < recordHeaderBytes || int64(declaredBytes(w.data)) > diskEnd-w.position {
		return w.corrupt("a record runs past the end of the segment")
	}
	return w.read(int64(declaredBytes(w.data)))
}

func (w *window) read(size int64) error {
	var buf []byte
	if size > maxReadBytes {
		buf = make([]byte, size)
	} else {
		if w.buffer == nil {
			w.buffer = readBuffers.Get().(*[maxReadBytes]byte)
		}
		buf = w.buffer[:size]
	}
	w.data = nil
	if err := w.log.store.files.read(w.file(), buf, w.position); err != nil {
		return err
	}
	w.data = buf
	return nil
}

func (w *window) file() cacheKey { return cacheKey{w.log.id, w.segment.Number, segmentSuffix} }

func (w *window) corrupt(reason string) error {
	return w.log.store.files.corrupt(w.file(), w.position, reason)
}

// scan visits a segment's records from position on, holes included, until visit returns false. It
// returns the position after the last record visited.
func (l *Log) scan(s *segment, position int64, visit func(r *Record, position int64) bool) (int64, error) {
	w := window{log: l, segment: s, position: position, readBytes: maxReadBytes / 4}
	defer w.release()
	for {
		r, err := w.peek()
		if r == nil {
			return w.position, err
		}
		more := visit(r, w.position)
		w.skip()
		if !more {
			return w.position, nil
		}
	}
}
