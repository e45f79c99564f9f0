package journal

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/store/disk"
)

const (
	// newFileName holds a new file until it is fit to have a number.
	newFileName = "next.tmp"
	fillBytes   = 256 << 10
)

var zeros [fillBytes]byte

// A file is a journal file that is open for writing.
type file struct {
	disk.File
	cursor
	number FileNumber
	size   int64
	// written is how much of the file is known to be backed by written blocks.
	written int64
}

// A usedFile is a closed file that the journal has moved on from.
type usedFile struct {
	number  FileNumber
	written int64
}

// A pool makes journal files and takes them back. It is safe for concurrent use,
// with one prepare at a time.
type pool struct {
	fs        disk.FS
	dir       string
	fileBytes int64
	maxSpares int

	// hurry tells prepare that someone is waiting, so it should stop filling.
	hurry atomic.Bool

	mu     sync.Mutex
	needed []usedFile // guarded by mu; oldest first
	spares []usedFile // guarded by mu
}

func (p *pool) retire(f usedFile) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.needed = append(p.needed, f)
}

func (p *pool) release(before FileNumber) error {
	p.mu.Lock()
	for len(p.needed) > 0 && p.needed[0].number < before {
		p.spares, p.needed = append(p.spares, p.needed[0]), p.needed[1:]
	}
	keep := min(len(p.spares), p.maxSpares)
	surplus := slices.Clone(p.spares[keep:])
	p.spares = p.spares[:keep]
	p.mu.Unlock()

	var errs []error
	for _, f := range surplus {
		if err := p.fs.Remove(filePath(p.dir, f.number)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
			p.addSpare(f) // The next release tries again.
		}
	}
	return errors.Join(errs...)
}

func (p *pool) addSpare(f usedFile) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spares = append(p.spares, f)
}

func (p *pool) takeSpare() (f usedFile, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spares) == 0 {
		return usedFile{}, false
	}
	f, p.spares = p.spares[0], p.spares[1:]
	return f, true
}

// prepare returns an empty file whose header and name are durable. If it fails
// it may leave such a file behind, which another attempt replaces.
func (p *pool) prepare(number FileNumber) (*file, error) {
	source, open := filepath.Join(p.dir, newFileName), p.fs.Create
	spare, recycled := p.takeSpare()
	if recycled {
		source, open = filePath(p.dir, spare.number), p.fs.Open
	}
	f := &file{cursor: startOfFile(newSalt()), number: number, size: p.fileBytes, written: min(spare.written, p.fileBytes)}
	path := filePath(p.dir, number)

	handle, err := open(source)
	if err == nil {
		err = errors.Join(p.format(handle, f), handle.Close())
	}
	if err == nil {
		err = p.fs.Rename(source, path)
	}
	if err != nil {
		if recycled && disk.IsFull(err) {
			p.addSpare(spare) // Its space might not be had again.
		} else {
			_ = p.fs.Remove(source) // If it stays, the next Open finds it.
		}
		return nil, err
	}
	if err := p.fs.SyncDir(p.dir); err != nil {
		return nil, err
	}
	if f.File, err = p.fs.Open(path); err != nil {
		return nil, err
	}
	return f, nil
}

// format gives handle the length and header of f, durably.
func (p *pool) format(handle disk.File, f *file) error {
	if err := handle.Preallocate(f.size); err != nil {
		return err
	}
	if err := handle.Truncate(f.size); err != nil { // A large batch may have grown it.
		return err
	}
	for f.written < f.size && !p.hurry.Load() {
		n, err := handle.WriteAt(zeros[:min(fillBytes, f.size-f.written)], f.written)
		if err != nil {
			return err
		}
		handle.StartWriteback(f.written, int64(n))
		f.written += int64(n)
	}
	if _, err := handle.WriteAt(fileHeader{number: f.number, salt: f.salt, size: f.size}.encode(), 0); err != nil {
		return err
	}
	return handle.Sync()
}
