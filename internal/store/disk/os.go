package disk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
)

const (
	fileMode = 0o600
	dirMode  = 0o700
)

// OS is the operating system's file system.
var OS FS = osFS{}

type osFS struct{}

func (osFS) Create(name string) (File, error) { return openFile(name, os.O_CREATE|os.O_TRUNC) }
func (osFS) Open(name string) (File, error)   { return openFile(name, 0) }
func (osFS) Remove(name string) error         { return os.Remove(name) }
func (osFS) RemoveAll(name string) error      { return os.RemoveAll(name) }
func (osFS) Rename(from, to string) error     { return os.Rename(from, to) }
func (osFS) MkdirAll(dir string) error        { return os.MkdirAll(dir, dirMode) }

func (osFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

func (osFS) List(dir string) ([]string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	names, err := f.Readdirnames(0)
	slices.Sort(names)
	return names, errors.Join(err, f.Close())
}

func (osFS) Lock(name string) (io.Closer, error) {
	f, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE, fileMode)
	if err != nil {
		return nil, err
	}
	if err := lockFile(f); err != nil {
		return nil, errors.Join(pathError("lock", name, err), f.Close())
	}
	return f, nil
}

type osFile struct{ *os.File }

func openFile(name string, flags int) (File, error) {
	f, err := os.OpenFile(name, os.O_RDWR|flags, fileMode)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f osFile) Preallocate(size int64) error {
	current, err := f.Size()
	if err != nil || current >= size {
		return err
	}
	if err := f.reserve(current, size-current); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return pathError("preallocate", f.Name(), err)
	}
	return f.Truncate(size)
}

func pathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}
