package resource

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Saving a file takes several steps, between which it is empty or gone. So a
// change is reported once the folder has been still for quietPeriod, or after
// maxSettling if something in it, such as a log, never is.
const (
	quietPeriod = 100 * time.Millisecond
	maxSettling = 2 * time.Second
)

// A Watcher says when resource folders may have changed.
type Watcher struct {
	folders []string
	events  *fsnotify.Watcher
	// relevant holds the paths, and the folders of paths, whose events count.
	relevant map[string]bool
}

// NewWatcher starts noticing changes to folders, or to single files. Call it before
// the first Load, so that none falls between the two. Close must follow.
func NewWatcher(folders ...string) (*Watcher, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	w := &Watcher{events: events}
	for _, folder := range folders {
		absolute, absErr := filepath.Abs(folder)
		w.folders, err = append(w.folders, absolute), errors.Join(err, absErr)
	}
	if err != nil {
		return nil, errors.Join(err, events.Close())
	}
	w.aim()
	return w, nil
}

// aim watches each folder, its entry in its parent, and the files that its
// links lead to. All three can be swapped for others, so this is done afresh
// after every change. What cannot be watched now is left to the next time.
func (w *Watcher) aim() {
	w.relevant = make(map[string]bool)
	wanted := make(map[string]bool)
	follow := func(path string, isFolder bool) {
		// Watches name real folders: one on a link would stay with its old target.
		if parent, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
			wanted[parent], w.relevant[filepath.Join(parent, filepath.Base(path))] = true, true
		}
		if target, err := filepath.EvalSymlinks(path); err == nil {
			wanted[filepath.Dir(target)], w.relevant[target] = true, true
			if isFolder {
				wanted[target] = true
			}
		}
	}
	for _, folder := range w.folders {
		follow(folder, true)
		files, _ := yamlFiles(folder) // Load reports that.
		for _, file := range files {
			follow(file, false)
		}
	}
	for _, folder := range w.events.WatchList() {
		if !wanted[folder] {
			_ = w.events.Remove(folder)
		}
	}
	for folder := range wanted {
		_ = w.events.Add(folder)
	}
}

// Wait returns nil once the folders may have changed and have settled, and
// otherwise the error of ctx.
func (w *Watcher) Wait(ctx context.Context) error {
	defer w.aim()
	var quiet, overdue <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-quiet:
			return nil
		case <-overdue:
			return nil
		case <-w.events.Errors: //nolint:errcheck // Events were lost, so anything may have changed.
		case event := <-w.events.Events:
			if !w.relevant[event.Name] && !w.relevant[filepath.Dir(event.Name)] {
				continue
			}
		}
		quiet = time.After(quietPeriod)
		if overdue == nil {
			overdue = time.After(maxSettling)
		}
	}
}

// Close ends the watching. No Wait may be running.
func (w *Watcher) Close() error { return w.events.Close() }
