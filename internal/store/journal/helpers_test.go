package journal

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"example.com/tribus/internal/store/disk"
)

const (
	dir           = "journal"
	testFileBytes = 4096
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// numbered returns the record with the given index, whose every field follows from it.
func numbered(index Index, dataBytes int) Record {
	return Record{Shard: uint16(index % 5), Term: Term(index / 3), Index: index, Data: bytes.Repeat([]byte{byte(index) | 1}, dataBytes)}
}

// A session is a journal of numbered records, and what its recovery found.
type session struct {
	*Journal
	first, last Index // of those replayed; last also follows append
	log         bytes.Buffer
}

func tryOpen(fs disk.FS, from FileNumber) (s *session, err error) {
	s = new(session)
	opts := Options{FileBytes: testFileBytes, MaxSpares: 2, Logger: slog.New(slog.NewTextHandler(&s.log, nil))}
	s.Journal, err = Open(fs, dir, from, opts, func(r Record) error {
		if s.first == 0 {
			s.first, s.last = r.Index, r.Index-1
		}
		s.last++
		if want := numbered(s.last, len(r.Data)); r.Index != want.Index || r.Shard != want.Shard || r.Term != want.Term || !bytes.Equal(r.Data, want.Data) {
			return fmt.Errorf("replayed %v, want %v", r, want)
		}
		return nil
	})
	return s, err
}

func open(t testing.TB, fs disk.FS, from FileNumber) *session {
	t.Helper()
	s, err := tryOpen(fs, from)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// append adds one batch, with a record for each size.
func (s *session) append(sizes ...int) error {
	var batch []Record
	for i, size := range sizes {
		batch = append(batch, numbered(s.last+1+Index(i), size))
	}
	err := s.Append(batch)
	if err == nil {
		s.last += Index(len(batch))
	}
	return err
}

// settle lets a background preparation finish unhurried, and leaves its result in place.
func (s *session) settle() {
	if s.preparing != nil {
		s.preparing <- <-s.preparing
	}
}

func (s *session) sawTornTail() bool { return strings.Contains(s.log.String(), "unfinished") }

func (s *session) requireRecords(t testing.TB, first, last Index) {
	t.Helper()
	if s.first != first || s.last != last {
		t.Fatalf("replayed records %d to %d, want %d to %d", s.first, s.last, first, last)
	}
}

// snapshot returns the content of every file.
func snapshot(t testing.TB, fs disk.FS) map[string]string {
	names, err := fs.List(dir)
	check(t, err)
	files := map[string]string{}
	for _, name := range names {
		content, err := disk.ReadFile(fs, dir+"/"+name)
		check(t, err)
		files[name] = string(content)
	}
	return files
}
