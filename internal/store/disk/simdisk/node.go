package simdisk

import (
	"io/fs"
	"time"
)

// A node is a directory or a file, both as programs see it and as it is stored.
type node struct {
	// For a directory. Disk.unsynced leads from storedNames to names.
	names, storedNames map[string]*node

	// For a file.
	visible, stored content
	edits           []edit // unsynced, oldest first
	locked          bool
	removed         bool // It has no name, so it no longer counts against the capacity.
}

func newDir() *node {
	return &node{names: map[string]*node{}, storedNames: map[string]*node{}}
}

func (n *node) isDir() bool { return n.names != nil }

func (n *node) edit(e edit) {
	n.visible.apply(e)
	n.edits = append(n.edits, e)
}

func (n *node) write(p []byte, offset int64) {
	for len(p) > 0 {
		number := offset / sectorBytes
		data := n.visible.sector(number)
		copied := copy(data[offset%sectorBytes:], p)
		// Zeros over zeros change nothing, and zero-filled files are large.
		if !n.isBlank(number) || data != (sector{}) {
			n.edit(edit{kind: editSector, at: number, data: new(data)})
		}
		p, offset = p[copied:], offset+int64(copied)
	}
}

func (n *node) isBlank(number int64) bool {
	return number >= int64(len(n.visible.sectors)) || n.visible.sectors[number] == nil
}

func (n *node) sync() {
	for _, e := range n.edits {
		if !e.abandoned {
			n.stored.apply(e)
		}
	}
	n.edits = nil
}

func (n *node) abandonEdits() {
	for i := range n.edits {
		n.edits[i].abandoned = n.edits[i].kind == editSector
	}
}

func (n *node) flipBit(offset int64) {
	number := offset / sectorBytes
	flipped := func(s sector) *sector {
		s[offset%sectorBytes] ^= 1
		return &s
	}
	n.visible.setSector(number, flipped(n.visible.sector(number)))
	if offset < n.stored.size {
		n.stored.setSector(number, flipped(n.stored.sector(number)))
	}
	for i, e := range n.edits {
		if e.kind == editSector && e.at == number {
			n.edits[i].data = flipped(*e.data)
		}
	}
}

type fileInfo struct {
	name string
	size int64
	dir  bool
}

func (i fileInfo) Name() string     { return i.name }
func (i fileInfo) Size() int64      { return i.size }
func (i fileInfo) IsDir() bool      { return i.dir }
func (fileInfo) ModTime() time.Time { return time.Time{} }
func (fileInfo) Sys() any           { return nil }

func (i fileInfo) Mode() fs.FileMode {
	if i.dir {
		return fs.ModeDir | 0o700
	}
	return 0o600
}
