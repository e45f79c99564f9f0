package resource

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func expectChange(t *testing.T, w *Watcher, what string, err error) {
	t.Helper()
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if w.Wait(ctx) != nil {
		t.Fatalf("did not notice %s", what)
	}
}

func watch(t *testing.T, path string) *Watcher {
	t.Helper()
	w, err := NewWatcher(path)
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	return w
}

func TestWatcherNoticesEachWayOfSaving(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "resources")
	must(t, os.Mkdir(dir, 0o700))
	w, file := watch(t, dir), filepath.Join(dir, "a.yaml")
	expectChange(t, w, "a new file", os.WriteFile(file, nil, 0o600))
	expectChange(t, w, "a rename over it", os.Rename(write(t, t.TempDir(), "draft", "a: 1"), file))
	expectChange(t, w, "the folder's removal", os.RemoveAll(dir))
	expectChange(t, w, "its return", os.Mkdir(dir, 0o700))
	expectChange(t, w, "a file in the new folder", os.WriteFile(file, nil, 0o600))
}

func TestWatcherFollowsLinksAndSingleFiles(t *testing.T) {
	t.Parallel()
	dir, target := t.TempDir(), write(t, t.TempDir(), "real.yaml", "")
	expectChange(t, watch(t, target), "a change to a file that is watched alone", os.WriteFile(target, []byte("a: 1"), 0o600))
	if err := os.Symlink(target, filepath.Join(dir, "a.yaml")); err != nil {
		t.Skip(err)
	}
	expectChange(t, watch(t, dir), "a change behind a link", os.WriteFile(target, []byte("a: 2"), 0o600))
}
