package disk_test

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/disk/simdisk"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onEveryFS keeps the double honest: it must pass whatever the real thing passes.
func onEveryFS(t *testing.T, test func(t *testing.T, fsys disk.FS, dir string)) {
	for name, fsys := range map[string]disk.FS{"os": disk.OS, "simdisk": simdisk.New()} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			check(t, fsys.MkdirAll(dir))
			test(t, fsys, dir)
		})
	}
}

func put(t *testing.T, fsys disk.FS, name, content string) {
	t.Helper()
	check(t, disk.WriteFile(fsys, name, strings.NewReader(content)))
}

func requireContent(t *testing.T, fsys disk.FS, name, want string) {
	t.Helper()
	if got, err := disk.ReadFile(fsys, name); err != nil || string(got) != want {
		t.Fatalf("%s holds %q, %v; want %q", name, got, err, want)
	}
}

func requireNames(t *testing.T, fsys disk.FS, dir string, want ...string) {
	t.Helper()
	if got, err := fsys.List(dir); err != nil || !slices.Equal(got, want) {
		t.Fatalf("%s holds %q, %v; want %q", dir, got, err, want)
	}
}

func TestFileContents(t *testing.T) {
	onEveryFS(t, func(t *testing.T, fsys disk.FS, dir string) {
		name := filepath.Join(dir, "file")
		put(t, fsys, name, "what Create must remove")
		f, err := fsys.Create(name)
		check(t, err)
		_, err = f.WriteAt([]byte("abcdef"), 510)
		check(t, err)
		f.StartWriteback(0, 516)
		check(t, errors.Join(f.Truncate(513), f.Preallocate(515), f.Preallocate(1), f.Sync()))
		requireContent(t, fsys, name, strings.Repeat("\x00", 510)+"abc\x00\x00")

		if size, err := f.Size(); size != 515 || err != nil {
			t.Errorf("Size = %d, %v", size, err)
		}
		if n, err := f.ReadAt(make([]byte, 10), 510); n != 5 || !errors.Is(err, io.EOF) {
			t.Errorf("a read across the end = %d, %v", n, err)
		}
		check(t, f.Close())
		if _, err := f.WriteAt([]byte("x"), 0); !errors.Is(err, fs.ErrClosed) || f.Sync() == nil {
			t.Errorf("a closed file can be used: %v", err)
		}
	})
}

func TestNames(t *testing.T) {
	onEveryFS(t, func(t *testing.T, fsys disk.FS, dir string) {
		a, b, tree := filepath.Join(dir, "a"), filepath.Join(dir, "b"), filepath.Join(dir, "tree")
		check(t, fsys.MkdirAll(filepath.Join(tree, "branch")))
		put(t, fsys, b, "old")
		put(t, fsys, a, "new")
		requireNames(t, fsys, dir, "a", "b", "tree")
		check(t, fsys.Rename(a, b))
		requireContent(t, fsys, b, "new")
		if info, err := fsys.Stat(b); err != nil || info.Size() != 3 || info.IsDir() || info.Name() != "b" {
			t.Errorf("Stat = %v, %v", info, err)
		}
		if fsys.Remove(tree) == nil {
			t.Error("Remove took a directory that is not empty")
		}
		check(t, errors.Join(fsys.RemoveAll(tree), fsys.RemoveAll(tree), fsys.Remove(b), fsys.SyncDir(dir)))
		requireNames(t, fsys, dir)
		if free, err := fsys.FreeBytes(dir); free <= 0 || err != nil {
			t.Errorf("FreeBytes = %d, %v", free, err)
		}

		_, openErr := fsys.Open(a)
		_, createErr := fsys.Create(filepath.Join(tree, "file"))
		_, statErr := fsys.Stat(a)
		_, listErr := fsys.List(tree)
		for i, err := range []error{openErr, createErr, statErr, listErr, fsys.Remove(a), fsys.Rename(a, b), fsys.SyncDir(tree)} {
			if !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("call %d on a missing name: %v", i, err)
			}
		}
	})
}
