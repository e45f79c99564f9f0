package index

import (
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"example.com/tribus/internal/store/disk"
)

// Pebble takes any damage in its manifest for a torn tail: it silently goes back
// to the state before, and deletes the newer tables. So each sync of a manifest
// is recorded in a witness file, and the two are compared before Pebble starts.
const (
	witnessName = "SYNCED"
	witnessLine = "%s has %d bytes with checksum %08x\n"
)

// manifestFile is a manifest that is being written.
type manifestFile struct {
	*pebbleFile
	checksum hash.Hash32
}

func (f manifestFile) Write(p []byte) (int, error) {
	n, err := f.pebbleFile.Write(p)
	_, _ = f.checksum.Write(p[:n]) // A hash never fails.
	return n, err
}

func (f manifestFile) Sync() error {
	if err := f.pebbleFile.Sync(); err != nil {
		return err
	}
	line := fmt.Sprintf(witnessLine, filepath.Base(f.name), f.position, f.checksum.Sum32())
	return f.fs.change(func() error {
		return disk.WriteFile(f.fs.disk, filepath.Join(f.fs.dir, witnessName), strings.NewReader(line))
	})
}

// settle checks the manifest, and makes durable whatever an earlier instance wrote
// and did not sync before anyone acts on it. Tables need no such care: they are
// synced before a manifest names them.
func settle(fsys disk.FS, dir string) error {
	names, err := fsys.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var manifests []string // Two, if a crash interrupted a move of the marker.
	for _, name := range names {
		if strings.HasPrefix(name, manifestMarkerPrefix) {
			manifests = append(manifests, strings.TrimPrefix(filepath.Ext(name), "."))
		}
	}
	if len(manifests) == 0 && slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, tableSuffix) }) {
		return &disk.CorruptError{File: dir, Reason: "it has tables, but no marker names their manifest"}
	}
	for _, manifest := range manifests {
		if !slices.Contains(names, manifest) {
			continue // Pebble reports this if the marker is the current one.
		}
		if err := settleManifest(fsys, dir, manifest); err != nil {
			return err
		}
	}
	// Pebble writes these anew at each start, and has no checksum for the old ones that it compares.
	for _, name := range names {
		if strings.HasPrefix(name, "OPTIONS-") {
			if err := fsys.Remove(filepath.Join(dir, name)); err != nil {
				return err
			}
		}
	}
	return fsys.SyncDir(dir)
}

func settleManifest(fsys disk.FS, dir, manifest string) error {
	path, witnessPath := filepath.Join(dir, manifest), filepath.Join(dir, witnessName)
	content, err := disk.ReadFile(fsys, path)
	if err != nil {
		return err
	}
	witness, err := disk.ReadFile(fsys, witnessPath)
	if errors.Is(err, fs.ErrNotExist) {
		return &disk.CorruptError{File: witnessPath, Reason: "the file is missing"}
	} else if err != nil {
		return err
	}
	var (
		witnessed string
		synced    uint64
		checksum  uint32
	)
	if _, err := fmt.Sscanf(string(witness), witnessLine, &witnessed, &synced, &checksum); err != nil {
		return &disk.CorruptError{File: witnessPath, Reason: err.Error()}
	}
	if witnessed != manifest {
		synced = 0 // A crash interrupted the move to a new manifest.
	} else if synced > uint64(len(content)) || crc32.ChecksumIEEE(content[:synced]) != checksum {
		return &disk.CorruptError{File: path, Reason: fmt.Sprintf("its first %d bytes are not those that were synced", synced)}
	}
	return disk.Resync(fsys, path, int64(synced), int64(len(content)))
}
