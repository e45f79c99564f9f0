package simdisk

import (
	"maps"
	"math/rand/v2"
	"slices"
)

// Kill returns a copy of the disk as the next process would find it after a
// SIGKILL: what was unsynced is still visible and still unsynced, and no lock is
// held. The copy has the same capacity and no callbacks. The original carries on.
func (d *Disk) Kill() *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	copies := nodeCopies{}
	image := &Disk{root: copies.of(d.root), capacityBytes: d.capacityBytes, usedBytes: d.usedBytes}
	for _, change := range d.unsynced {
		change = slices.Clone(change)
		for i, b := range change {
			change[i] = binding{slot{copies.of(b.dir), b.name}, copies.of(b.node)}
		}
		image.unsynced = append(image.unsynced, change)
	}
	return image
}

// PowerLoss is Kill for a power cut. With seed 0, all that was unsynced is lost.
// With any other, each unsynced sector write, length change and name change
// survives or not at random. Changes to one name survive only in their order.
// The same seed and the same history give the same image.
func (d *Disk) PowerLoss(seed uint64) *Disk {
	image := d.Kill()
	random := rand.New(rand.NewPCG(seed, 0))
	lost := map[slot]bool{}
	for _, change := range image.unsynced {
		if seed == 0 || change.touches(lost) || random.IntN(2) == 0 {
			change.addTo(lost)
		} else {
			change.store()
		}
	}
	image.unsynced, image.usedBytes = nil, 0
	image.restart(image.root, func() func() bool {
		// With even odds for every file, a long write would never survive whole, or nearly.
		odds := [...]float64{0.2, 0.5, 0.5, 0.9, 1}[random.IntN(5)]
		return func() bool { return seed != 0 && random.Float64() < odds }
	})
	return image
}

// restart makes everything under n what is stored, plus the edits that survive.
func (d *Disk) restart(n *node, newFate func() (survives func() bool)) {
	n.removed = false
	if n.isDir() {
		n.names = maps.Clone(n.storedNames)
		for _, name := range slices.Sorted(maps.Keys(n.names)) {
			d.restart(n.names[name], newFate)
		}
		return
	}
	if len(n.edits) > 0 {
		survives := newFate()
		for _, e := range n.edits {
			if survives() {
				n.stored.apply(e)
			}
		}
		n.stored.truncate(n.stored.size) // A sector may have survived without the length that covers it.
	}
	n.edits, n.visible = nil, n.stored.share()
	d.usedBytes += n.visible.size
}

// nodeCopies maps the nodes of a disk to those of its image.
type nodeCopies map[*node]*node

func (c nodeCopies) of(n *node) *node {
	if n == nil || c[n] != nil {
		return c[n]
	}
	image := &node{visible: n.visible.share(), stored: n.stored.share(), edits: slices.Clone(n.edits), removed: n.removed}
	c[n] = image
	if n.isDir() {
		image.names, image.storedNames = c.ofNames(n.names), c.ofNames(n.storedNames)
	}
	return image
}

func (c nodeCopies) ofNames(names map[string]*node) map[string]*node {
	images := make(map[string]*node, len(names))
	for name, n := range names {
		images[name] = c.of(n)
	}
	return images
}
