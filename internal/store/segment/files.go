package segment

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"strconv"
	"sync/atomic"

	"example.com/tribus/internal/store/disk"
)

const (
	segmentSuffix = ".seg"
	tableSuffix   = ".tab"

	maxOpenFiles = 128
	// writebackBytes is how much is written to a file before the system is asked to start on it, so
	// that a checkpoint's sync does not send the disk everything at once.
	writebackBytes = 1 << 20
)

// files gives access to segment and table files through a bounded set of descriptors.
type files struct {
	fs   disk.FS
	dir  string
	open *cache
}

// sharedFile is closed when the cache and every user have released it.
type sharedFile struct {
	disk.File
	users atomic.Int32
}

func (f *sharedFile) release() {
	if f.users.Add(-1) == 0 {
		_ = f.Close() // A write error shows in the sync that a checkpoint makes.
	}
}

func newFiles(fsys disk.FS, dir string) *files {
	f := &files{fs: fsys, dir: dir, open: newCache(maxOpenFiles)}
	f.open.forget = func(value any) { value.(*sharedFile).release() }
	return f
}

func (f *files) folder(id LogID) string {
	return filepath.Join(f.dir, strconv.FormatUint(uint64(id), 10))
}

func fileName(n number, suffix string) string { return strconv.FormatUint(uint64(n), 10) + suffix }

func (f *files) path(key cacheKey) string {
	return filepath.Join(f.folder(key.log), fileName(key.number, key.what))
}

func (f *files) acquire(key cacheKey) (*sharedFile, error) {
	if value := f.open.get(key, func(value any) { value.(*sharedFile).users.Add(1) }); value != nil {
		return value.(*sharedFile), nil
	}
	file, err := f.fs.Open(f.path(key))
	if err != nil {
		return nil, err
	}
	if key.what == segmentSuffix {
		if err := f.checkHeader(key, file); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	return f.share(key, file), nil
}

func (f *files) checkHeader(key cacheKey, file disk.File) error {
	var header [fileHeaderBytes]byte
	if _, err := file.ReadAt(header[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if string(header[:len(fileMagic)]) != fileMagic {
		return f.corrupt(key, 0, "it is not a segment")
	}
	if version := int(binary.LittleEndian.Uint32(header[len(fileMagic):])); version != fileVersion {
		return &disk.VersionError{File: f.path(key), Found: version, Supported: fileVersion}
	}
	return nil
}

func (f *files) create(key cacheKey) (*sharedFile, error) {
	if err := f.fs.MkdirAll(f.folder(key.log)); err != nil {
		return nil, err
	}
	file, err := f.fs.Create(f.path(key))
	if err != nil {
		return nil, err
	}
	return f.share(key, file), nil
}

func (f *files) share(key cacheKey, file disk.File) *sharedFile {
	shared := &sharedFile{File: file}
	shared.users.Store(2)
	f.open.put(key, shared, 1)
	return shared
}

// write adds to a segment file, which it creates if position is 0.
func (f *files) write(id LogID, n number, data []byte, position int64) error {
	get := f.acquire
	if position == 0 {
		get = f.create
	}
	file, err := get(cacheKey{id, n, segmentSuffix})
	if err != nil {
		return err
	}
	defer file.release()
	if _, err := file.WriteAt(data, position); err != nil {
		return err
	}
	from, to := position/writebackBytes, (position+int64(len(data)))/writebackBytes
	if to > from {
		file.StartWriteback(from*writebackBytes, (to-from)*writebackBytes)
	}
	return nil
}

// read fills buf. A file that is missing or too short is corrupt.
func (f *files) read(key cacheKey, buf []byte, position int64) error {
	file, err := f.acquire(key)
	if errors.Is(err, fs.ErrNotExist) {
		return f.corrupt(key, position, "the file is missing")
	}
	if err != nil {
		return err
	}
	defer file.release()
	n, err := file.ReadAt(buf, position)
	if n == len(buf) {
		return nil
	}
	if errors.Is(err, io.EOF) {
		return f.corrupt(key, position+int64(n), "the file ends early")
	}
	return err
}

func (f *files) corrupt(key cacheKey, position int64, reason string) error {
	return &disk.CorruptError{File: f.path(key), Offset: position, Reason: reason}
}

// remove unlinks a segment and its table.
func (f *files) remove(id LogID, n number) (err error) {
	for _, suffix := range []string{tableSuffix, segmentSuffix} {
		key := cacheKey{id, n, suffix}
		f.open.remove(key)
		if e := f.fs.Remove(f.path(key)); !errors.Is(e, fs.ErrNotExist) {
			err = errors.Join(err, e)
		}
	}
	return err
}

func (f *files) close() { f.open.clear() }

// ours matches the names that this package gives to folders and files.
var ours = regexp.MustCompile(`^[0-9]+(\.seg|\.tab)?$`)

// removeStrays unlinks our entries of dir that are not known, and returns those that are.
func (f *files) removeStrays(dir string, known map[string]bool) (present map[string]bool, err error) {
	names, err := f.fs.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	present = map[string]bool{}
	for _, name := range names {
		if known[name] {
			present[name] = true
		} else if ours.MatchString(name) {
			if err := f.fs.RemoveAll(filepath.Join(dir, name)); err != nil {
				return nil, err
			}
		}
	}
	return present, nil
}
