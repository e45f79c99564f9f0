// Package table stands in for the examples' database: a table with a unique key, which
// processes on one machine can share. It outlasts a process, but not a power loss.
package table

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// A Table is a folder with a file for each row.
type Table[T any] struct{ dir string }

// Open makes the folder if need be.
func Open[T any](path ...string) (Table[T], error) {
	dir := filepath.Join(path...)
	return Table[T]{dir}, os.MkdirAll(dir, 0o700)
}

// The key may come from anyone, so it is never part of a path as it is.
func (t Table[T]) path(key string) string {
	return filepath.Join(t.dir, "row-"+hex.EncodeToString([]byte(key)))
}

// Get returns the row with that key, if there is one.
func (t Table[T]) Get(key string) (row T, found bool, err error) {
	text, err := os.ReadFile(t.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return row, false, nil
	} else if err == nil {
		err = json.Unmarshal(text, &row)
	}
	return row, err == nil, err
}

// Insert adds a row unless the key has one, and returns the row that the key has now.
func (t Table[T]) Insert(key string, row T) (T, error) {
	if first, found, err := t.Get(key); found || err != nil {
		return first, err
	}
	draft, err := os.CreateTemp(t.dir, "draft-")
	if err != nil {
		return row, err
	}
	defer func() { _ = os.Remove(draft.Name()) }() // One that is left behind is no row.
	if err := errors.Join(json.NewEncoder(draft).Encode(row), draft.Close()); err != nil {
		return row, err
	}
	// A link is made whole or not at all, and only by the first to try.
	if err = os.Link(draft.Name(), t.path(key)); errors.Is(err, fs.ErrExist) {
		row, _, err = t.Get(key)
	}
	return row, err
}
