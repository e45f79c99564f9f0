package cluster

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"path/filepath"

	"example.com/tribus/internal/store/disk"
)

// SetAside moves a member's damaged stores, which are folders of its data directory, into a new one
// that it returns. The node will then join again as if its disk were empty. It does nothing, and
// returns "", if there is no sign that other nodes have the data.
func SetAside(fsys disk.FS, dir string, o *Options, stores []string, damage error) (string, error) {
	if o == nil || len(o.Peers) < 2 {
		return "", nil
	}
	file := identityFile{fsys, dir}
	id, err := file.read()
	switch {
	case errors.Is(err, disk.ErrCorrupt), id == nil && errors.Is(damage, errNoIdentity):
		id = &identity{Name: o.Name, Disk: rand.Text()}
	case id == nil || id.ID == 0 && !id.Rejoining:
		return "", err
	}
	// A crash in the middle must not leave a member with only some of its stores.
	id.Damaged, id.Rejoining = true, true
	if err := file.write(id); err != nil {
		return "", err
	}
	aside := filepath.Join(dir, "damaged-"+id.Disk)
	if err := fsys.MkdirAll(aside); err != nil {
		return "", err
	}
	for _, store := range stores {
		if err := fsys.Rename(filepath.Join(dir, store), filepath.Join(aside, store)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	if err := errors.Join(fsys.SyncDir(aside), fsys.SyncDir(dir)); err != nil {
		return "", err
	}
	return aside, file.write(&identity{Name: id.Name, Disk: rand.Text(), Rejoining: true, admission: admission{Cluster: id.Cluster}})
}

// Dispensable reports whether each shard has a majority without this node, of voters that have its data.
func (n *Node) Dispensable() bool {
	for _, r := range n.replicas {
		_, members := r.log.position()
		others := 0
		for _, id := range members.Voters {
			if id != n.id.Load() && n.links.reaches(id) && n.links.appliedBy(id, r.shard) > 0 {
				others++
			}
		}
		if others <= len(members.Voters)/2 {
			return false
		}
	}
	return true
}

// MarkDamaged makes the next start set this node's data aside.
func (n *Node) MarkDamaged() error {
	if len(n.options.Peers) < 2 {
		return nil
	}
	return n.changeIdentity(func(id *identity) { id.Damaged = id.ID != 0 || id.Rejoining })
}
