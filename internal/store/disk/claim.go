package disk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	lockName   = "LOCK"
	formatName = "FORMAT"

	// formatLine is the content of the format file, the same in every version.
	formatLine    = "tribus data format %d\n"
	formatVersion = 1
)

// harmlessNames may be in a directory that still counts as empty: what an
// interrupted Claim leaves, and what systems and tools put there unasked.
var harmlessNames = []string{
	lockName, formatName + tempSuffix,
	"lost+found", ".snapshot", ".zfs", ".gitkeep", ".gitignore", ".keep",
	".DS_Store", ".localized", ".fseventsd", ".Spotlight-V100", ".Trashes", ".TemporaryItems",
	"Thumbs.db", "desktop.ini", "System Volume Information", "$RECYCLE.BIN",
}

// Claim makes dir this process's data directory until the result is closed. It
// creates the directory if need be, makes it private to its owner, locks it and
// marks it with the format version. It changes nothing in a directory that holds
// someone else's files or a newer format (a *VersionError). If another process
// has the directory, the error matches ErrLocked.
func Claim(fs FS, dir string) (io.Closer, error) {
	if err := fs.MkdirAll(dir); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	if _, err := inspect(fs, dir); err != nil {
		return nil, err
	}
	lock, err := fs.Lock(filepath.Join(dir, lockName))
	if errors.Is(err, ErrLocked) {
		return nil, fmt.Errorf("data directory %s is %w: stop that one, or choose another directory", dir, ErrLocked)
	} else if err != nil {
		return nil, fmt.Errorf("lock the data directory: %w", err)
	}
	if err := establish(fs, dir); err != nil {
		return nil, errors.Join(fmt.Errorf("set up the data directory: %w", err), lock.Close())
	}
	return lock, nil
}

// establish does the part of Claim that needs the lock.
func establish(fs FS, dir string) error {
	marked, err := inspect(fs, dir) // Another process may have been here since the first look.
	if err != nil {
		return err
	}
	if modes, ok := fs.(interface{ makePrivate(dir string) error }); ok {
		if err := modes.makePrivate(dir); err != nil {
			return err
		}
	}
	if marked {
		return fs.SyncDir(dir) // The process that wrote the mark may have died before this.
	}
	if err := syncParents(fs, dir); err != nil {
		return err
	}
	return WriteFile(fs, filepath.Join(dir, formatName), strings.NewReader(fmt.Sprintf(formatLine, formatVersion)))
}

// inspect reports whether dir has our mark, and fails unless it has or is empty.
func inspect(fs FS, dir string) (marked bool, err error) {
	names, err := fs.List(dir)
	if err != nil {
		return false, fmt.Errorf("read the data directory: %w", err)
	}
	if slices.Contains(names, formatName) {
		return true, checkFormat(fs, filepath.Join(dir, formatName))
	}
	for _, name := range names {
		if !slices.Contains(harmlessNames, name) {
			return false, fmt.Errorf("%s is not a Tribus data directory and is not empty (it holds %q): choose an empty or new directory", dir, name)
		}
	}
	return false, nil
}

func checkFormat(fs FS, name string) error {
	content, err := ReadFile(fs, name)
	if err != nil {
		return err
	}
	var version int
	if _, err := fmt.Sscanf(string(content), formatLine, &version); err != nil || version < 1 {
		return &CorruptError{File: name, Reason: "it does not name a Tribus data format"}
	}
	if version > formatVersion {
		return &VersionError{File: name, Found: version, Supported: formatVersion}
	}
	return nil
}

// syncParents syncs every directory above dir, since there is no telling which
// of them an earlier, interrupted Claim made. One that we may not open is not ours.
func syncParents(fs FS, dir string) error {
	for dir = filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if err := fs.SyncDir(filepath.Dir(dir)); err != nil && !errors.Is(err, os.ErrPermission) {
			return err
		}
	}
	return nil
}
