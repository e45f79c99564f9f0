// Package simdisk is an in-memory disk.FS that misbehaves in every way that
// package disk allows: it loses and reorders what was not synced, tears writes,
// flips bits, fills up and fails calls.
//
// A crash test runs its workload once, takes an image at every operation, and
// recovers from each:
//
//	d.Observe(func(simdisk.Op) { images = append(images, d.PowerLoss(seed)) })
//
// Relative and absolute paths start at the same root.
package simdisk

import (
	"io/fs"
	"sync"
	"syscall"

	"example.com/tribus/internal/store/disk"
)

// Kind names an operation that changes the disk.
type Kind string

// The kinds of Op, one for each method of disk.FS and disk.File that changes the disk.
const (
	Create      Kind = "create"
	Remove      Kind = "remove"
	Rename      Kind = "rename"
	Mkdir       Kind = "mkdir"
	SyncDir     Kind = "syncdir"
	Write       Kind = "write"
	Truncate    Kind = "truncate"
	Preallocate Kind = "preallocate"
	Sync        Kind = "sync"
)

// Op is an operation that is about to change the disk.
type Op struct {
	Kind Kind
	// Path is the name as the caller gave it: the new name for Rename, and for an
	// open file the name that it was opened by.
	Path string
}

const defaultCapacityBytes = 1 << 40

// Disk is a simulated disk. Its methods are safe for concurrent use.
type Disk struct {
	// turn is held for the whole of a change, callbacks included, and taken before
	// mu. The callbacks run without mu so that they can read and copy the disk.
	turn sync.Mutex

	mu            sync.Mutex // guards the fields below and all nodes
	root          *node
	unsynced      []nameChange // oldest first
	capacityBytes int64
	usedBytes     int64
	hooks         hooks
}

type hooks struct {
	observe     func(Op)
	failWhen    func(Op) error
	ignoreSyncs func(path string) bool
}

var _ disk.FS = (*Disk)(nil)

// New returns an empty disk with ample space.
func New() *Disk {
	return &Disk{root: newDir(), capacityBytes: defaultCapacityBytes}
}

// Observe has fn called before every change, while no other change runs. Fn may
// read the disk and call PowerLoss or Kill, but not change it. Nil turns it off.
func (d *Disk) Observe(fn func(Op)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hooks.observe = fn
}

// FailWhen has fn called as Observe does. If it returns an error, the operation
// fails with that error and does nothing, except that a failed Sync gives up on
// the file's unsynced data, as Linux does: the data stays readable, but no later
// Sync saves it unless it is written again. Nil turns it off.
func (d *Disk) FailWhen(fn func(Op) error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hooks.failWhen = fn
}

// IgnoreSyncs makes Sync and SyncDir report success and do nothing for the paths
// that fn accepts, so that a test can show that it notices. Nil turns it off.
func (d *Disk) IgnoreSyncs(fn func(path string) bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.hooks.ignoreSyncs = fn
}

// SetCapacity limits the total length of all files. An operation that would grow
// a file past the limit does nothing and fails with ENOSPC.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacityBytes = bytes
}

// FreeBytes implements disk.FS.
func (d *Disk) FreeBytes(dir string) (int64, error) {
	return inspect(d, "statfs", dir, func(*node) (int64, error) { return d.freeBytes(), nil })
}

func (d *Disk) freeBytes() int64 { return max(d.capacityBytes-d.usedBytes, 0) }

// FlipBit inverts the lowest bit of one byte of a file, both as it is read now
// and as it is stored. It panics if there is no such byte.
func (d *Disk) FlipBit(path string, offset int64) {
	_, err := inspect(d, "flip a bit of", path, func(n *node) (struct{}, error) {
		if offset < 0 || offset >= n.visible.size {
			return struct{}{}, syscall.EINVAL
		}
		n.flipBit(offset)
		return struct{}{}, nil
	})
	if err != nil {
		panic(err)
	}
}

// change runs the hooks for op and then, unless they say otherwise, apply under mu.
func (d *Disk) change(op Op, apply func() error) error {
	return d.changeOr(op, apply, func() {})
}

// changeOr is change that runs failed, under mu, if FailWhen fails the operation.
func (d *Disk) changeOr(op Op, apply func() error, failed func()) error {
	d.turn.Lock()
	defer d.turn.Unlock()
	d.mu.Lock()
	hooks := d.hooks
	d.mu.Unlock()

	skip, err := hooks.run(op)
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		failed()
	} else if !skip {
		err = apply()
	}
	return pathError(string(op.Kind), op.Path, err)
}

func (h hooks) run(op Op) (skip bool, err error) {
	if h.observe != nil {
		h.observe(op)
	}
	if h.failWhen != nil {
		err = h.failWhen(op)
	}
	return (op.Kind == Sync || op.Kind == SyncDir) && h.ignoreSyncs != nil && h.ignoreSyncs(op.Path), err
}

// inspect runs look on the node at path, under mu.
func inspect[T any](d *Disk, op, path string, look func(*node) (T, error)) (result T, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	n, err := d.walk(split(path))
	if err == nil {
		result, err = look(n)
	}
	return result, pathError(op, path, err)
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
