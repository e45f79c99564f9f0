package disk_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/disk/simdisk"
)

func claimAndRelease(t *testing.T, fsys disk.FS, dir string) {
	t.Helper()
	claim, err := disk.Claim(fsys, dir)
	check(t, err)
	check(t, claim.Close())
}

func TestClaimExcludesOthersUntilClosed(t *testing.T) {
	onEveryFS(t, func(t *testing.T, fsys disk.FS, dir string) {
		check(t, fsys.MkdirAll(filepath.Join(dir, "lost+found")))
		claim, err := disk.Claim(fsys, dir)
		check(t, err)
		put(t, fsys, filepath.Join(dir, "data"), "ours")
		if _, err := disk.Claim(fsys, dir); !errors.Is(err, disk.ErrLocked) || !strings.Contains(err.Error(), dir) {
			t.Fatalf("a second claim: %v", err)
		}
		check(t, claim.Close())
		claimAndRelease(t, fsys, dir)
	})
}

func TestClaimLeavesAloneWhatItRefuses(t *testing.T) {
	for _, c := range []struct{ name, content, want string }{
		{"thesis.txt", "", `not a Tribus data directory and is not empty (it holds "thesis.txt")`},
		{"FORMAT", "something else\n", "does not name a Tribus data format"},
		{"FORMAT", "tribus data format 2\n", "has format version 2, but this build reads only up to version 1"},
	} {
		onEveryFS(t, func(t *testing.T, fsys disk.FS, dir string) {
			put(t, fsys, filepath.Join(dir, c.name), c.content)
			if _, err := disk.Claim(fsys, dir); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
			requireNames(t, fsys, dir, c.name)
		})
	}
}

func TestClaimMakesTheDirectoryPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	dir := t.TempDir()
	check(t, os.Chmod(dir, 0o755))
	claimAndRelease(t, disk.OS, dir)
	for name, want := range map[string]os.FileMode{".": 0o700, "FORMAT": 0o600, "LOCK": 0o600} {
		info, err := os.Stat(filepath.Join(dir, name))
		check(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", name, info.Mode(), want)
		}
	}
}

func TestClaimSurvivesACrashAtEveryStep(t *testing.T) {
	const dir = "/var/lib/tribus"
	d := simdisk.New()
	var images []*simdisk.Disk
	d.Observe(func(simdisk.Op) {
		images = append(images, d.Kill())
		for seed := range uint64(30) {
			images = append(images, d.PowerLoss(seed))
		}
	})
	claimAndRelease(t, d, dir)
	for _, image := range images {
		claimAndRelease(t, image, dir)
		requireContent(t, image.PowerLoss(0), dir+"/FORMAT", "tribus data format 1\n")
	}
}
