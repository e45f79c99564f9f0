package simdisk

import (
	"io"
	"io/fs"
	"syscall"
)

// file is an open file.
type file struct {
	disk   *Disk
	node   *node
	path   string
	closed bool // guarded by disk.mu
}

// use runs fn under disk.mu, if the file is still open.
func (f *file) use(op string, fn func()) error {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if f.closed {
		return pathError(op, f.path, fs.ErrClosed)
	}
	fn()
	return nil
}

// change is Disk.change for a file that must still be open.
func (f *file) change(kind Kind, apply func() error) error {
	return f.disk.changeOr(Op{kind, f.path}, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		return apply()
	}, func() {
		if kind == Sync {
			f.node.abandonEdits()
		}
	})
}

func (f *file) Close() error {
	return f.use("close", func() { f.closed = true })
}

func (f *file) Size() (size int64, err error) {
	err = f.use("stat", func() { size = f.node.visible.size })
	return size, err
}

func (f *file) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < 0 {
		return 0, pathError("read", f.path, syscall.EINVAL)
	}
	err = f.use("read", func() { n = f.node.visible.read(p, offset) })
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.change(Write, func() error {
		if offset < 0 {
			return syscall.EINVAL
		}
		if len(p) == 0 {
			return nil
		}
		if err := f.extend(offset + int64(len(p))); err != nil {
			return err
		}
		f.node.write(p, offset)
		n = len(p)
		return nil
	})
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.change(Truncate, func() error { return f.disk.resize(f.node, editTruncate, size) })
}

func (f *file) Preallocate(size int64) error {
	return f.change(Preallocate, func() error { return f.extend(size) })
}

func (f *file) Sync() error {
	return f.change(Sync, func() error {
		f.node.sync()
		return nil
	})
}

func (*file) StartWriteback(_, _ int64) {}

func (f *file) extend(size int64) error {
	if size <= f.node.visible.size {
		return nil
	}
	return f.disk.resize(f.node, editExtend, size)
}

func (d *Disk) resize(n *node, kind editKind, size int64) error {
	growth := size - n.visible.size
	if size < 0 {
		return syscall.EINVAL
	}
	if growth > d.freeBytes() {
		return syscall.ENOSPC
	}
	if !n.removed {
		d.usedBytes += growth
	}
	n.edit(edit{kind: kind, at: size})
	return nil
}

// lock is a held lock. Closing it releases the lock.
type lock struct{ file }

func (l *lock) Close() error {
	return l.use("unlock", func() { l.closed, l.node.locked = true, false })
}
