package index

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/tribus/internal/store/disk"
)

// Pebble's names for the files that need special care.
const (
	manifestPrefix       = "MANIFEST-"
	markerPrefix         = "marker."
	manifestMarkerPrefix = markerPrefix + "manifest."
	tableSuffix          = ".sst"
	walSuffix            = ".log"
)

// pebbleFS gives one Pebble instance a disk.FS, and cuts it off at the first failed change.
type pebbleFS struct {
	disk disk.FS
	dir  string

	failOnce sync.Once
	failed   chan struct{} // closed once cause is set
	cause    error

	naming   sync.Mutex // held while making or syncing names
	newNames bool       // guarded by naming; dir has gained a name since its last sync
}

var _ vfs.FS = (*pebbleFS)(nil)

func newPebbleFS(fs disk.FS, dir string) *pebbleFS {
	return &pebbleFS{disk: fs, dir: filepath.Clean(dir), failed: make(chan struct{})}
}

func (p *pebbleFS) fail(err error) {
	p.failOnce.Do(func() {
		p.cause = err
		close(p.failed)
	})
}

func (p *pebbleFS) failure() error {
	select {
	case <-p.failed:
		return p.cause
	default:
		return nil
	}
}

// change runs every operation that changes the disk.
func (p *pebbleFS) change(apply func() error) error {
	if err := p.failure(); err != nil {
		return err
	}
	err := apply()
	if err != nil {
		p.fail(err)
	}
	return err
}

func (p *pebbleFS) addName(apply func() error) error {
	p.naming.Lock()
	defer p.naming.Unlock()
	p.newNames = true
	return p.change(apply)
}

// syncDir skips a sync that would cover only removals: Pebble removes those files again.
func (p *pebbleFS) syncDir(dir string) error {
	p.naming.Lock()
	defer p.naming.Unlock()
	if filepath.Clean(dir) == p.dir {
		if !p.newNames {
			return p.failure()
		}
		p.newNames = false
	}
	return p.change(func() error { return p.disk.SyncDir(dir) })
}

// orderMarker syncs the directory before a marker is made or removed. A marker is
// an empty file whose name points at the manifest. Pebble makes the manifest, makes
// the new marker, removes the old one and only then syncs. A disk that reorders
// these could keep a marker without its manifest, or no marker and so no data.
func (p *pebbleFS) orderMarker(name string) error {
	if !strings.HasPrefix(filepath.Base(name), markerPrefix) {
		return nil
	}
	return p.syncDir(p.dir)
}

func (p *pebbleFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasSuffix(name, walSuffix) {
		// Pebble makes a log at each start even with the log off, and would take a
		// torn one for corruption at a later start.
		return vfs.NewMem().Create(filepath.Base(name), category)
	}
	if err := p.orderMarker(name); err != nil {
		return nil, err
	}
	f := &pebbleFile{fs: p, name: name}
	if err := p.addName(func() (err error) { f.File, err = p.disk.Create(name); return err }); err != nil {
		return nil, err
	}
	if strings.HasPrefix(filepath.Base(name), manifestPrefix) {
		return manifestFile{f, crc32.NewIEEE()}, nil
	}
	return f, nil
}

func (p *pebbleFS) Open(name string, _ ...vfs.OpenOption) (vfs.File, error) {
	f, err := p.disk.Open(name)
	if err != nil {
		return nil, err
	}
	return &pebbleFile{File: f, fs: p, name: name}, nil
}

func (p *pebbleFS) OpenDir(name string) (vfs.File, error) {
	if _, err := p.disk.Stat(name); err != nil {
		return nil, err
	}
	return pebbleDir{fs: p, name: name}, nil
}

// Remove does not fail the instance: a file left behind harms nothing.
func (p *pebbleFS) Remove(name string) error {
	if err := errors.Join(p.orderMarker(name), p.failure()); err != nil {
		return err
	}
	return p.disk.Remove(name)
}

func (p *pebbleFS) RemoveAll(name string) error {
	return p.change(func() error { return p.disk.RemoveAll(name) })
}

func (p *pebbleFS) Rename(from, to string) error {
	return p.addName(func() error { return p.disk.Rename(from, to) })
}

func (p *pebbleFS) MkdirAll(dir string, _ fs.FileMode) error {
	return p.change(func() error { return p.disk.MkdirAll(dir) })
}

func (p *pebbleFS) Stat(name string) (vfs.FileInfo, error) {
	info, err := p.disk.Stat(name)
	if err != nil {
		return nil, err
	}
	return pebbleInfo{info}, nil
}

// GetDiskUsage knows only the free space, which is all that sizes a compaction.
func (p *pebbleFS) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	free, err := p.disk.FreeBytes(path)
	return vfs.DiskUsage{AvailBytes: uint64(free), TotalBytes: uint64(free)}, err
}

func (p *pebbleFS) Lock(name string) (io.Closer, error) { return p.disk.Lock(name) }
func (p *pebbleFS) List(dir string) ([]string, error)   { return p.disk.List(dir) }
func (*pebbleFS) PathBase(path string) string           { return filepath.Base(path) }
func (*pebbleFS) PathJoin(elem ...string) string        { return filepath.Join(elem...) }
func (*pebbleFS) PathDir(path string) string            { return filepath.Dir(path) }
func (*pebbleFS) Unwrap() vfs.FS                        { return nil }

// Pebble copies a file that it cannot link. It needs the other two only for
// log recycling and remote storage.

func (*pebbleFS) Link(_, _ string) error { return errors.ErrUnsupported }

func (*pebbleFS) ReuseForWrite(_, _ string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	return nil, errors.ErrUnsupported
}

func (*pebbleFS) OpenReadWrite(string, vfs.DiskWriteCategory, ...vfs.OpenOption) (vfs.File, error) {
	return nil, errors.ErrUnsupported
}
