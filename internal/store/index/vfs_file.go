package index

import (
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"example.com/tribus/internal/store/disk"
)

// pebbleFile is a disk.File with the position that Pebble's Read and Write expect.
type pebbleFile struct {
	disk.File
	fs       *pebbleFS
	name     string
	position int64
}

func (f *pebbleFile) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.position)
	f.position += int64(n)
	return n, err
}

func (f *pebbleFile) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.position)
	f.position += int64(n)
	return n, err
}

func (f *pebbleFile) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.fs.change(func() error { n, err = f.File.WriteAt(p, offset); return err })
	return n, err
}

func (f *pebbleFile) SyncTo(length int64) (fullSync bool, err error) {
	f.StartWriteback(0, length)
	return false, nil
}

func (f *pebbleFile) Sync() error                 { return f.fs.change(f.File.Sync) }
func (f *pebbleFile) SyncData() error             { return f.Sync() }
func (f *pebbleFile) Stat() (vfs.FileInfo, error) { return f.fs.Stat(f.name) }
func (*pebbleFile) Preallocate(_, _ int64) error  { return nil }
func (*pebbleFile) Prefetch(_, _ int64) error     { return nil }
func (*pebbleFile) Fd() uintptr                   { return vfs.InvalidFd }

// pebbleDir is a directory, which Pebble only ever syncs and closes.
type pebbleDir struct {
	vfs.File
	fs   *pebbleFS
	name string
}

// Sync hides a failure from Pebble, which can panic on one. The instance has
// failed by then, so nothing that depends on the sync is written or acknowledged.
func (d pebbleDir) Sync() error {
	_ = d.fs.syncDir(d.name)
	return nil
}

func (pebbleDir) Close() error { return nil }

type pebbleInfo struct{ fs.FileInfo }

func (pebbleInfo) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }
