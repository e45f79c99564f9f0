package simdisk

import "slices"

const sectorBytes = 512

// A sector never changes once stored, so images share them.
type sector [sectorBytes]byte

// content is the bytes of a file. Sectors that are nil or missing read as zeros.
type content struct {
	sectors []*sector
	size    int64
	shared  bool // Another content uses the same slice: copy it before a change.
}

func (c *content) share() content {
	c.shared = true
	return *c
}

func (c *content) own() {
	if c.shared {
		c.sectors, c.shared = slices.Clone(c.sectors), false
	}
}

func (c *content) sector(number int64) sector {
	if number < int64(len(c.sectors)) && c.sectors[number] != nil {
		return *c.sectors[number]
	}
	return sector{}
}

func (c *content) setSector(number int64, s *sector) {
	c.own()
	if missing := number + 1 - int64(len(c.sectors)); missing > 0 {
		c.sectors = append(c.sectors, make([]*sector, missing)...)
	}
	c.sectors[number] = s
}

// truncate sets the size and forgets every byte past it.
func (c *content) truncate(size int64) {
	c.size = size
	last := size / sectorBytes
	if last >= int64(len(c.sectors)) {
		return
	}
	c.sectors = c.sectors[:last+1]
	kept := c.sector(last)
	clear(kept[size%sectorBytes:])
	c.setSector(last, &kept)
}

func (c *content) read(p []byte, offset int64) int {
	p = p[:max(min(int64(len(p)), c.size-offset), 0)]
	for done := 0; done < len(p); {
		at := offset + int64(done)
		if at/sectorBytes >= int64(len(c.sectors)) {
			clear(p[done:])
			break
		}
		s := c.sector(at / sectorBytes)
		done += copy(p[done:], s[at%sectorBytes:])
	}
	return len(p)
}

// An edit is a change to a file that survives a power cut whole or not at all.
type edit struct {
	kind editKind
	at   int64 // a sector number or a size
	data *sector
	// abandoned is set by a failed sync. No later sync applies the edit.
	abandoned bool
}

type editKind uint8

const (
	editSector editKind = iota
	editExtend
	editTruncate
)

func (c *content) apply(e edit) {
	switch e.kind {
	case editSector:
		c.setSector(e.at, e.data)
	case editExtend:
		c.size = max(c.size, e.at)
	case editTruncate:
		c.truncate(e.at)
	}
}
