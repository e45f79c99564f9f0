package disk

import (
	"errors"
	"io"
	"path/filepath"
)

const (
	tempSuffix        = ".tmp"
	maxSmallFileBytes = 256 << 20
)

// ReadFile returns the whole of a small file.
func ReadFile(fs FS, name string) ([]byte, error) {
	f, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(io.NewSectionReader(f, 0, maxSmallFileBytes+1))
	if len(content) > maxSmallFileBytes {
		err = &CorruptError{File: name, Offset: maxSmallFileBytes, Reason: "the file is far too long"}
	}
	return content, errors.Join(err, f.Close())
}

// WriteFile stores content under name, atomically and durably. A crash can
// leave name+".tmp" behind, which the next call replaces.
func WriteFile(fs FS, name string, content io.Reader) error {
	temp := name + tempSuffix
	f, err := fs.Create(temp)
	if err != nil {
		return err
	}
	if _, err = io.Copy(io.NewOffsetWriter(f, 0), content); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = fs.Rename(temp, name)
	}
	if err != nil {
		return errors.Join(err, fs.Remove(temp))
	}
	return fs.SyncDir(filepath.Dir(name))
}

// Resync makes bytes from..to of a file durable when it is unknown whether an
// earlier sync of them failed. Sync alone would not: the kernel marks pages
// clean after a failed write, and goes on serving them from memory.
func Resync(fs FS, name string, from, to int64) error {
	f, err := fs.Open(name)
	if err != nil {
		return err
	}
	if _, err = io.Copy(io.NewOffsetWriter(f, from), io.NewSectionReader(f, from, to-from)); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}
