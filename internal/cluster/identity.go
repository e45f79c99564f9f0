package cluster

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"example.com/tribus/internal/store/disk"
)

// The identity file is a line with a version and the checksum of the rest, and then JSON.
const (
	identityName    = "NODE"
	identityLine    = "tribus node %d %08x\n"
	identityVersion = 1
)

// identity says which node of which cluster a data directory is.
type identity struct {
	Name string
	// Disk is random, and tells this directory from any that the node had before.
	Disk string
	admission
	// Rejoining means that the node has been in a cluster, and so must not found one.
	Rejoining bool `json:",omitempty"`
	// Damaged means that the next start must set the data aside.
	Damaged bool `json:",omitempty"`
	Boots   bootHistory
}

// An admission makes a node a member.
type admission struct {
	Cluster string   `json:",omitempty"`
	ID      memberID `json:",omitempty"`
	// Roster is a recent one, for use until shard zero has a later.
	Roster *roster `json:",omitempty"`
	// Bases, for a member that is there from the start, is the index at which each shard's log begins.
	Bases map[Shard]uint64 `json:",omitempty"`
}

// A boot is one start of a member. Two copies of a directory go on with different nonces.
type boot struct{ Count, Nonce uint64 }

// bootHistory is a member's latest starts, oldest first.
type bootHistory []boot

const rememberedBoots = 32

func (h bootHistory) last() boot { return h[len(h)-1] }

func (h bootHistory) next() bootHistory {
	var nonce [8]byte
	_, _ = rand.Read(nonce[:]) // It never fails.
	b := boot{Count: 1, Nonce: binary.LittleEndian.Uint64(nonce[:])}
	if len(h) > 0 {
		b.Count += h.last().Count
	}
	return append(h[max(len(h)+1-rememberedBoots, 0):len(h):len(h)], b)
}

// contradicts reports whether the member that made a start cannot be the one with this history.
func (h bootHistory) contradicts(b boot) bool {
	for _, own := range h {
		if own.Count == b.Count {
			return own != b
		}
	}
	return b.Count > h.last().Count
}

// identityFile is where a node keeps its identity.
type identityFile struct {
	fs  disk.FS
	dir string
}

func (f identityFile) path() string { return filepath.Join(f.dir, identityName) }

// read returns nil if there is no file.
func (f identityFile) read() (*identity, error) {
	content, err := disk.ReadFile(f.fs, f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	_, body, _ := bytes.Cut(content, []byte("\n"))
	var version int
	var sum uint32
	_, err = fmt.Sscanf(string(content), identityLine, &version, &sum)
	if err != nil || sum != identitySum(version, body) {
		return nil, &disk.CorruptError{File: f.path(), Reason: "it fails its checksum"}
	}
	if version != identityVersion {
		return nil, &disk.VersionError{File: f.path(), Found: version, Supported: identityVersion}
	}
	id := new(identity)
	return id, json.Unmarshal(body, id)
}

func identitySum(version int, body []byte) uint32 {
	return crc32.Update(uint32(version), crc32.IEEETable, body)
}

func (f identityFile) write(id *identity) error {
	body := mustJSON(id)
	content := append(fmt.Appendf(nil, identityLine, identityVersion, identitySum(identityVersion, body)), body...)
	return disk.WriteFile(f.fs, f.path(), bytes.NewReader(content))
}
