// Package disk is the one file system interface under all storage, so that
// tests can put a disk that loses power (package simdisk) in its place.
//
// Storage code assumes this much of a disk, and no more:
//  1. A file's contents and length are durable once File.Sync has returned nil.
//  2. A name made, changed or removed is durable once FS.SyncDir on its
//     directory has returned nil.
//  3. Until then any part of a change may survive a power cut, in any order,
//     except that a rename and the write of one 512-byte sector are atomic.
//  4. After a failed sync, the data may stay readable and yet never reach the
//     disk, whatever later syncs report, until it is written again.
package disk

import (
	"io"
	"io/fs"
)

// FS is a file system. Its methods are safe for concurrent use, and the error
// for a missing file matches fs.ErrNotExist. Windows cannot rename or remove a
// file that is open, so close it first.
type FS interface {
	// Create makes a file that only its owner can use, or empties an existing one.
	Create(name string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	// Remove removes a file or an empty directory.
	Remove(name string) error
	// RemoveAll removes name and everything under it. A missing name is no error.
	RemoveAll(name string) error
	// Rename moves a file atomically, replacing any file at the new name.
	Rename(from, to string) error
	// MkdirAll makes dir and its missing parents, private to their owner.
	MkdirAll(dir string) error
	// List returns the names in dir, sorted.
	List(dir string) ([]string, error)
	// Stat describes a file or directory.
	Stat(name string) (fs.FileInfo, error)
	// SyncDir makes the names in dir durable.
	SyncDir(dir string) error
	// Lock takes an exclusive lock on a file, making it if need be, or fails at
	// once with ErrLocked. The lock lasts until Close or the end of the process.
	Lock(name string) (io.Closer, error)
	// FreeBytes reports how much more this process may store under dir.
	FreeBytes(dir string) (int64, error)
}

// File is an open file. Its methods may run concurrently, except for Close.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Size returns the file's length.
	Size() (int64, error)
	// Truncate sets the file's length.
	Truncate(size int64) error
	// Preallocate extends the file with zeros to at least size bytes and, where
	// the file system can, reserves the space so that writes there cannot fail
	// for lack of it.
	Preallocate(size int64) error
	// Sync makes the contents and length durable, through the drive's own cache.
	Sync() error
	// StartWriteback hints that a range should start on its way to the disk, so
	// that a later Sync has less to wait for. It promises nothing.
	StartWriteback(offset, length int64)
}
