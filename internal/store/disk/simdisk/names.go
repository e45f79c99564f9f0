package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"example.com/tribus/internal/store/disk"
)

// A slot is one name in one directory.
type slot struct {
	dir  *node
	name string
}

// A binding points a slot at a node, or empties it if the node is nil.
type binding struct {
	slot
	node *node
}

// A nameChange survives a power cut whole or not at all. A rename has two bindings.
type nameChange []binding

func (b binding) applyTo(names map[string]*node) {
	if b.node == nil {
		delete(names, b.name)
	} else {
		names[b.name] = b.node
	}
}

func (c nameChange) touches(slots map[slot]bool) bool {
	return slices.ContainsFunc(c, func(b binding) bool { return slots[b.slot] })
}

func (c nameChange) addTo(slots map[slot]bool) {
	for _, b := range c {
		slots[b.slot] = true
	}
}

func (c nameChange) store() {
	for _, b := range c {
		b.applyTo(b.dir.storedNames)
	}
}

func (d *Disk) bind(change ...binding) {
	for _, b := range change {
		b.applyTo(b.dir.names)
	}
	d.unsynced = append(d.unsynced, change)
}

// release gives back the space of everything under a node that lost its name.
func (d *Disk) release(n *node) {
	n.removed = true
	d.usedBytes -= n.visible.size
	for _, child := range n.names {
		d.release(child)
	}
}

func split(name string) []string {
	return strings.FieldsFunc(path.Clean("/"+filepath.ToSlash(name)), func(r rune) bool { return r == '/' })
}

func (d *Disk) walk(parts []string) (*node, error) {
	n := d.root
	for _, part := range parts {
		if !n.isDir() {
			return nil, syscall.ENOTDIR
		}
		if n = n.names[part]; n == nil {
			return nil, fs.ErrNotExist
		}
	}
	return n, nil
}

// find returns what name is bound to now. Only its directory must exist.
func (d *Disk) find(name string) (binding, error) {
	parts := split(name)
	if len(parts) == 0 {
		return binding{}, syscall.EINVAL
	}
	dir, err := d.walk(parts[:len(parts)-1])
	if err != nil {
		return binding{}, err
	}
	if !dir.isDir() {
		return binding{}, syscall.ENOTDIR
	}
	base := parts[len(parts)-1]
	return binding{slot{dir, base}, dir.names[base]}, nil
}

func (d *Disk) findOrCreateFile(name string) (*node, error) {
	b, err := d.find(name)
	if err != nil {
		return nil, err
	}
	if b.node == nil {
		b.node = new(node)
		d.bind(b)
	} else if b.node.isDir() {
		return nil, syscall.EISDIR
	}
	return b.node, nil
}

// Create implements disk.FS.
func (d *Disk) Create(name string) (created disk.File, err error) {
	err = d.change(Op{Create, name}, func() error {
		n, err := d.findOrCreateFile(name)
		if err != nil {
			return err
		}
		created = &file{disk: d, node: n, path: name}
		return d.resize(n, editTruncate, 0)
	})
	return created, err
}

// Open implements disk.FS.
func (d *Disk) Open(name string) (disk.File, error) {
	return inspect(d, "open", name, func(n *node) (disk.File, error) {
		if n.isDir() {
			return nil, syscall.EISDIR
		}
		return &file{disk: d, node: n, path: name}, nil
	})
}

// Lock implements disk.FS. It is a Create operation only if the file is missing.
func (d *Disk) Lock(name string) (io.Closer, error) {
	if _, err := d.Stat(name); err != nil {
		if _, err := d.Create(name); err != nil {
			return nil, err
		}
	}
	return inspect(d, "lock", name, func(n *node) (io.Closer, error) {
		if n.locked {
			return nil, disk.ErrLocked
		}
		n.locked = true
		return &lock{file{disk: d, node: n, path: name}}, nil
	})
}

// Remove implements disk.FS.
func (d *Disk) Remove(name string) error {
	return d.change(Op{Remove, name}, func() error {
		b, err := d.find(name)
		switch {
		case err != nil:
			return err
		case b.node == nil:
			return fs.ErrNotExist
		case len(b.node.names) > 0:
			return syscall.ENOTEMPTY
		}
		d.release(b.node)
		d.bind(binding{slot: b.slot})
		return nil
	})
}

// RemoveAll implements disk.FS as one Remove for each name, so a crash can leave some.
func (d *Disk) RemoveAll(name string) error {
	children, _ := d.List(name) // A file has none, and Remove reports any other trouble.
	for _, child := range children {
		if err := d.RemoveAll(filepath.Join(name, child)); err != nil {
			return err
		}
	}
	if err := d.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Rename implements disk.FS.
func (d *Disk) Rename(from, to string) error {
	return d.change(Op{Rename, to}, func() error {
		source, err := d.find(from)
		if err != nil {
			return err
		}
		target, err := d.find(to)
		switch {
		case err != nil:
			return err
		case source.node == nil:
			return fs.ErrNotExist
		case source == target:
			return nil
		case target.node != nil && (target.node.isDir() || source.node.isDir()):
			return fs.ErrExist
		case target.node != nil:
			d.release(target.node)
		}
		d.bind(binding{slot: source.slot}, binding{target.slot, source.node})
		return nil
	})
}

// MkdirAll implements disk.FS.
func (d *Disk) MkdirAll(dir string) error {
	return d.change(Op{Mkdir, dir}, func() error {
		n := d.root
		for _, part := range split(dir) {
			if n.names[part] == nil {
				d.bind(binding{slot{n, part}, newDir()})
			}
			if n = n.names[part]; !n.isDir() {
				return syscall.ENOTDIR
			}
		}
		return nil
	})
}

// List implements disk.FS.
func (d *Disk) List(dir string) ([]string, error) {
	return inspect(d, "list", dir, func(n *node) ([]string, error) {
		if !n.isDir() {
			return nil, syscall.ENOTDIR
		}
		return slices.Sorted(maps.Keys(n.names)), nil
	})
}

// Stat implements disk.FS.
func (d *Disk) Stat(name string) (fs.FileInfo, error) {
	return inspect(d, "stat", name, func(n *node) (fs.FileInfo, error) {
		return fileInfo{name: filepath.Base(name), size: n.visible.size, dir: n.isDir()}, nil
	})
}

// SyncDir implements disk.FS. A rename to or from another directory is synced
// whole, together with the earlier changes to the names that it uses.
func (d *Disk) SyncDir(dir string) error {
	return d.change(Op{SyncDir, dir}, func() error {
		n, err := d.walk(split(dir))
		if err != nil {
			return err
		}
		var synced, rest []nameChange
		needed := map[slot]bool{}
		for _, change := range slices.Backward(d.unsynced) {
			if change.touches(needed) || slices.ContainsFunc(change, func(b binding) bool { return b.dir == n }) {
				change.addTo(needed)
				synced = append(synced, change)
			} else {
				rest = append(rest, change)
			}
		}
		for _, change := range slices.Backward(synced) {
			change.store()
		}
		slices.Reverse(rest)
		d.unsynced = rest
		return nil
	})
}
