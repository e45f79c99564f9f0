package journal

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/disk/simdisk"
)

func TestReplaysAcrossFilesAndRestarts(t *testing.T) {
	d := simdisk.New()
	var last Index
	for restart := range 4 {
		s := open(t, d, 0)
		s.requireRecords(t, min(last, 1), last)
		if s.sawTornTail() {
			t.Fatalf("a clean shutdown was reported as torn: %s", &s.log)
		}
		for i := range 12 {
			check(t, s.append(0, 100*i, restart))
		}
		check(t, s.append(3*testFileBytes))
		check(t, s.append(slices.Repeat([]int{100}, 100)...))
		check(t, s.append(readAheadBytes+1))
		check(t, s.Close())
		last = s.last
		if s.append(1) == nil {
			t.Fatal("a closed journal took a record")
		}
	}
}

func TestRestartsWithoutAppendsUseNoFiles(t *testing.T) {
	d := simdisk.New()
	for range 3 {
		check(t, open(t, d, 0).Close())
	}
	if files := snapshot(t, d); len(files) != 1 {
		t.Fatalf("%d files", len(files))
	}
}

func TestReplayErrorStopsOpen(t *testing.T) {
	d := simdisk.New()
	check(t, open(t, d, 0).append(1))
	stop := errors.New("stop")
	if _, err := Open(d.Kill(), dir, 0, Options{}, func(Record) error { return stop }); !errors.Is(err, stop) {
		t.Fatalf("Open = %v", err)
	}
}

func TestAppendIsOneWriteAndOneSyncEvenWhenItEndsAFile(t *testing.T) {
	d := simdisk.New()
	s := open(t, d, 0)
	var ops []simdisk.Kind
	d.Observe(func(op simdisk.Op) {
		if strings.HasSuffix(op.Path, fileSuffix) && op.Kind != simdisk.Rename {
			ops = append(ops, op.Kind)
		}
	})
	for range 100 {
		check(t, s.append(50, 50))
		s.settle()
	}
	if want := slices.Repeat([]simdisk.Kind{simdisk.Write, simdisk.Sync}, 100); !slices.Equal(ops, want) || s.File() < 5 {
		t.Fatalf("reached file %d by %v", s.File(), ops)
	}
}

func TestLonePublisherSoonMovesToAFilledFile(t *testing.T) {
	s := open(t, simdisk.New(), 0)
	for range appendsBeforePreparing + 2 {
		check(t, s.append(1))
		s.settle()
	}
	if s.File() != 2 || s.current.written != testFileBytes {
		t.Fatalf("writing to file %d, with %d bytes filled", s.File(), s.current.written)
	}
}

func TestReleasedFilesAreReusedAndTheirRecordsForgotten(t *testing.T) {
	d := simdisk.New()
	s := open(t, d, 0)
	for s.File() < 6 {
		check(t, s.append(200))
	}
	s.settle()
	check(t, s.Release(s.File()+100))
	if files := snapshot(t, d); len(files) > 4 {
		t.Fatalf("%d files, want at most two spares, the current file and the next", len(files))
	}
	d.FailWhen(func(op simdisk.Op) error {
		if op.Kind == simdisk.Create {
			return errors.New("a new file was made")
		}
		return nil
	})
	for s.File() < 20 {
		check(t, s.Release(s.File()))
		check(t, s.append(200))
	}
	// Stale records of the same size line up exactly with the end of the new ones.
	recovered := open(t, d.PowerLoss(0), s.File())
	recovered.requireRecords(t, s.last, s.last)
	if recovered.sawTornTail() {
		t.Fatalf("stale bytes were reported as torn: %s", &recovered.log)
	}
}

func TestReleaseRunsBesideAppend(t *testing.T) {
	d := simdisk.New()
	s := open(t, d, 0)
	var releases sync.WaitGroup
	for range 300 {
		check(t, s.append(500))
		releases.Go(func() {
			if err := s.Release(s.File()); err != nil {
				t.Error(err)
			}
		})
	}
	releases.Wait()
	if got := open(t, d.PowerLoss(0), s.File()).last; got != s.last {
		t.Fatalf("recovered up to %d of %d", got, s.last)
	}
}

func TestFailedWriteOrSyncIsFinal(t *testing.T) {
	for _, kind := range []simdisk.Kind{simdisk.Write, simdisk.Sync} {
		d := simdisk.New()
		s := open(t, d, 0)
		check(t, s.append(10))
		d.FailWhen(func(op simdisk.Op) error {
			if op.Kind == kind {
				return syscall.EIO
			}
			return nil
		})
		failure := s.append(600)
		d.FailWhen(nil)
		for _, err := range []error{failure, s.append(10), s.Seal(), s.Close()} {
			if !errors.Is(err, ErrFailed) || !errors.Is(err, syscall.EIO) {
				t.Fatalf("after a failed %s: %v", kind, err)
			}
		}
		// The next process may find the record in the page cache. If so, it must save it.
		restarted := open(t, d, 0)
		open(t, d.PowerLoss(0), 0).requireRecords(t, 1, restarted.last)
	}
}

func TestAnyOtherFailureCanBeRetried(t *testing.T) {
	for failAt, ops := 1, 1; ops >= failAt-1; failAt++ {
		d := simdisk.New()
		s := open(t, d, 0)
		ops = 0
		d.FailWhen(func(simdisk.Op) error {
			if ops++; ops == failAt {
				return syscall.EIO
			}
			return nil
		})
		for _, size := range []int{100, 3950, 1500, 9000, 2500, 2500, 2500} {
			err := s.append(size)
			if errors.Is(err, ErrFailed) {
				break
			} else if err != nil {
				check(t, s.append(size))
			}
			s.settle()
			check(t, s.Release(s.File()))
		}
		s.settle()
		if got := open(t, d.PowerLoss(0), s.File()).last; got != s.last {
			t.Fatalf("failure at operation %d: recovered up to %d of %d", failAt, got, s.last)
		}
	}
}

func TestFullDiskRefusesAndResumes(t *testing.T) {
	d := simdisk.New()
	d.SetCapacity(testFileBytes)
	s := open(t, d, 0)
	requireFull := func(err error) {
		t.Helper()
		if !disk.IsFull(err) || errors.Is(err, ErrFailed) {
			t.Fatalf("got %v, want a full disk that can be retried", err)
		}
	}
	requireFull(s.append(2 * testFileBytes))
	check(t, s.append(3000))
	requireFull(s.append(3000))
	check(t, s.append(10))
	check(t, s.Close())

	s = open(t, d, 0)
	s.requireRecords(t, 1, 2)
	requireFull(s.append(10))
	d.SetCapacity(2 * testFileBytes)
	check(t, s.append(10))
	open(t, d.PowerLoss(0), 0).requireRecords(t, 1, 3)
}

func openOnOS(t testing.TB, dir string) *Journal {
	j, err := Open(disk.OS, dir, 0, Options{}, func(Record) error { return nil })
	check(t, err)
	return j
}

func TestAppendDoesNotAllocate(t *testing.T) {
	j := openOnOS(t, filepath.Join(t.TempDir(), dir))
	defer j.Close()
	j.triedAhead = true // The count covers every goroutine.
	batch := []Record{numbered(1, 128), numbered(2, 128)}
	if allocs := testing.AllocsPerRun(20, func() { check(t, j.Append(batch)) }); allocs != 0 {
		t.Fatalf("%v allocations", allocs)
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{128, 128 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			j := openOnOS(b, filepath.Join(b.TempDir(), dir))
			defer j.Close()
			batch := []Record{numbered(1, size)}
			b.SetBytes(int64(size))
			for b.Loop() {
				check(b, j.Append(batch))
				check(b, j.Release(j.File()))
			}
		})
	}
}

// BenchmarkOpen has the most that Open ever searches: two files with no end record.
func BenchmarkOpen(b *testing.B) {
	dir := filepath.Join(b.TempDir(), dir)
	j := openOnOS(b, dir)
	j.pool.hurry.Store(true)
	next, err := j.pool.prepare(2)
	check(b, errors.Join(err, next.Close(), j.Close()))
	for b.Loop() {
		check(b, openOnOS(b, dir).Close())
	}
}
