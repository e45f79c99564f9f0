package index_test

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/disk/simdisk"
	"example.com/tribus/internal/store/index"
)

const dir = "index"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, fs disk.FS) *index.Index {
	t.Helper()
	x, err := index.Open(fs, dir, nil)
	check(t, err)
	return x
}

func scan(x *index.Index, prefix string) (map[string]string, error) {
	found := map[string]string{}
	return found, x.Scan([]byte(prefix), func(key, value []byte) error {
		found[string(key)] = string(value)
		return nil
	})
}

// changes returns the nth batch of a series. Each replaces all that the one before left.
func changes(x *index.Index, n int) *index.Batch {
	b := x.NewBatch()
	b.DeletePrefix([]byte("k"))
	for key, value := range state(n) {
		b.Set([]byte(key), []byte(value))
	}
	return b
}

func state(n int) map[string]string {
	if n == 0 {
		return nil
	}
	s := map[string]string{"n": fmt.Sprint(n)}
	for i := range 40 {
		s[fmt.Sprint("k", n+i)] = fmt.Sprint(n, i, 7919*n*i)
	}
	return s
}

// requireState fails unless x holds the state after one of the batches from..to.
func requireState(t *testing.T, x *index.Index, from, to int) int {
	t.Helper()
	got, err := scan(x, "")
	check(t, err)
	for n := from; n <= to; n++ {
		if maps.Equal(got, state(n)) {
			return n
		}
	}
	t.Fatalf("want the state after one of batches %d to %d, got %v", from, to, got)
	return 0
}

func requireStoredState(t *testing.T, d *simdisk.Disk, from, to int) int {
	t.Helper()
	x := open(t, d)
	n := requireState(t, x, from, to)
	check(t, x.Close())
	return n
}

func TestBatchAppliesInOrderAndSurvivesReopening(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "index")
	x, err := index.Open(disk.OS, dir, nil)
	check(t, err)
	b := x.NewBatch()
	for _, key := range []string{"a", "a\xff", "a\xff\xff", "b", "c", "\xff\xff"} {
		b.Set([]byte(key), []byte("old"))
	}
	b.DeletePrefix([]byte("a\xff"))
	b.Set([]byte("a\xff1"), []byte("new"))
	b.Delete([]byte("c"))
	check(t, x.Commit(b))
	check(t, x.Commit(x.NewBatch()))
	check(t, x.Close())

	x, err = index.Open(disk.OS, dir, nil)
	check(t, err)
	defer x.Close()
	for prefix, want := range map[string]map[string]string{
		"":     {"a": "old", "a\xff1": "new", "b": "old", "\xff\xff": "old"},
		"a":    {"a": "old", "a\xff1": "new"},
		"\xff": {"\xff\xff": "old"},
		"c":    {},
	} {
		if got, err := scan(x, prefix); err != nil || !maps.Equal(got, want) {
			t.Errorf("Scan(%q) = %q, %v; want %q", prefix, got, err, want)
		}
	}
	if value, found, err := x.Get([]byte("b")); string(value) != "old" || !found || err != nil {
		t.Errorf("Get(b) = %q, %v, %v", value, found, err)
	}
	if _, found, err := x.Get([]byte("c")); found || err != nil {
		t.Errorf("Get(c) = %v, %v", found, err)
	}
	stop := errors.New("stop")
	if err := x.Scan(nil, func(_, _ []byte) error { return stop }); !errors.Is(err, stop) {
		t.Errorf("Scan returned %v, not the visitor's error", err)
	}
}

func TestEndlessPrefixIsRefused(t *testing.T) {
	x := open(t, simdisk.New())
	defer x.Close()
	b := changes(x, 1)
	b.DeletePrefix(nil)
	if x.Commit(b) == nil {
		t.Fatal("Commit accepted it")
	}
	requireState(t, x, 0, 0)
}

func TestBatchLargerThanAMemtable(t *testing.T) {
	d := simdisk.New()
	x := open(t, d)
	defer x.Close()
	const keys = 30_000
	b := x.NewBatch()
	for i := range keys {
		b.Set(fmt.Append(nil, i), make([]byte, 50))
	}
	check(t, x.Commit(b))
	y := open(t, d.PowerLoss(0))
	defer y.Close()
	if got, err := scan(y, ""); len(got) != keys || err != nil {
		t.Fatalf("found %d keys, error %v", len(got), err)
	}
}

// A synctest bubble fails if a goroutine outlives it.
func TestCloseStopsEverything(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := open(t, simdisk.New())
		check(t, x.Commit(changes(x, 1)))
		check(t, x.Close())
		check(t, x.Close())
		if _, _, err := x.Get(nil); err == nil || x.Commit(changes(x, 2)) == nil {
			t.Fatal("a closed index still works")
		}
	})
}

// run commits enough batches to cause compactions, and reopens in the middle to get a new manifest.
func run(t *testing.T, d *simdisk.Disk, committed *atomic.Int64) {
	for range 2 {
		x := open(t, d)
		for range 4 {
			check(t, x.Commit(changes(x, int(committed.Load())+1)))
			committed.Add(1)
		}
		check(t, x.Close())
	}
}

type crash struct {
	op        simdisk.Op
	killed    *simdisk.Disk
	committed int
}

func crashes(t *testing.T) (all []crash) {
	d := simdisk.New()
	var committed atomic.Int64
	d.Observe(func(op simdisk.Op) { all = append(all, crash{op, d.Kill(), int(committed.Load())}) })
	run(t, d, &committed)
	return all
}

func TestCommitIsAtomicUnderPowerLoss(t *testing.T) {
	for i, c := range crashes(t) {
		t.Run(fmt.Sprint(i, c.op), func(t *testing.T) {
			requireStoredState(t, c.killed.PowerLoss(0), c.committed, c.committed+1)
			for seed := range 3 {
				requireStoredState(t, c.killed.PowerLoss(uint64(1+3*i+seed)), c.committed, c.committed+1)
			}
		})
	}
}

func TestWhatOpenShowsIsDurable(t *testing.T) {
	for i, c := range crashes(t) {
		t.Run(fmt.Sprint(i, c.op), func(t *testing.T) {
			x := open(t, c.killed)
			defer x.Close()
			shown := requireState(t, x, c.committed, c.committed+1)
			requireStoredState(t, c.killed.PowerLoss(0), shown, shown)
		})
	}
}

func TestCommitReportsAFailureAtAnyOperationAndResumes(t *testing.T) {
	base := simdisk.New()
	var committed atomic.Int64
	run(t, base, &committed)
	for failAt, failed := 0, true; failed; failAt++ {
		d := base.Kill()
		x := open(t, d)
		var ops atomic.Int64
		d.FailWhen(func(simdisk.Op) error {
			if ops.Add(1) > int64(failAt) {
				return syscall.EIO
			}
			return nil
		})
		n := int(committed.Load())
		failed = false
		for range 3 {
			n++
			b := changes(x, n)
			if err := x.Commit(b); err != nil {
				failed = true
				if !errors.Is(err, syscall.EIO) || x.Commit(b) == nil {
					t.Fatalf("operation %d: Commit returned %v, or its retry succeeded", failAt, err)
				}
				requireState(t, x, n-1, n)
				requireStoredState(t, d.PowerLoss(uint64(failAt)), n-1, n)
				d.FailWhen(nil)
				check(t, x.Commit(b))
			}
		}
		requireStoredState(t, d.PowerLoss(0), n, n)
		check(t, x.Close())
	}
}

func TestOpenReportsAFailureAtAnyOperation(t *testing.T) {
	for failAt := 1; ; failAt++ {
		d := simdisk.New()
		ops := 0
		d.FailWhen(func(simdisk.Op) error {
			if ops++; ops == failAt {
				return syscall.EIO
			}
			return nil
		})
		x, err := index.Open(d, dir, nil)
		if err == nil {
			check(t, x.Close())
		} else if !errors.Is(err, syscall.EIO) {
			t.Fatalf("operation %d: %v", failAt, err)
		}
		if ops < failAt {
			return
		}
		requireStoredState(t, d, 0, 0)
	}
}

func TestFullDiskStillServesReads(t *testing.T) {
	d := simdisk.New()
	x := open(t, d)
	check(t, x.Commit(changes(x, 1)))
	check(t, x.Close())

	d.SetCapacity(0)
	x = open(t, d)
	defer x.Close()
	var readers sync.WaitGroup
	defer readers.Wait()
	readers.Go(func() {
		for range 200 {
			if _, found, err := x.Get([]byte("n")); !found || err != nil {
				t.Errorf("Get = %v, %v", found, err)
				return
			}
		}
	})
	if err := x.Commit(changes(x, 2)); !disk.IsFull(err) {
		t.Fatalf("Commit = %v, want a full disk", err)
	}
	d.SetCapacity(1 << 30)
	check(t, x.Commit(changes(x, 2)))
	requireState(t, x, 2, 2)
}

func TestDamageIsReportedAndKept(t *testing.T) {
	base := simdisk.New()
	x := open(t, base)
	check(t, x.Commit(changes(x, 1)))
	check(t, x.Close())
	names, err := base.List(dir)
	check(t, err)
	find := func(part string) string {
		return path.Join(dir, names[slices.IndexFunc(names, func(name string) bool { return strings.Contains(name, part) })])
	}
	manifest, err := base.Stat(find("MANIFEST"))
	check(t, err)

	for name, damage := range map[string]func(*simdisk.Disk){
		"table":            func(d *simdisk.Disk) { d.FlipBit(find(".sst"), 20) },
		"manifest":         func(d *simdisk.Disk) { d.FlipBit(find("MANIFEST"), manifest.Size()-1) },
		"missing manifest": func(d *simdisk.Disk) { check(t, d.Remove(find("MANIFEST"))) },
		"missing marker":   func(d *simdisk.Disk) { check(t, d.Remove(find("marker.manifest"))) },
	} {
		d := base.Kill()
		damage(d)
		x, err := index.Open(d, dir, nil)
		if err == nil {
			_, err = scan(x, "")
			check(t, x.Close())
		}
		if !errors.Is(err, disk.ErrCorrupt) {
			t.Errorf("%s: got %v, want corruption", name, err)
		}
		if _, err := d.Stat(find(".sst")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDamagedOptionsFileDoesNoHarm(t *testing.T) {
	d := simdisk.New()
	check(t, open(t, d).Close())
	names, err := d.List(dir)
	check(t, err)
	options := path.Join(dir, names[slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, "OPTIONS") })])
	content, err := disk.ReadFile(d, options)
	check(t, err)
	d.FlipBit(options, int64(strings.Index(string(content), "Bytewise")))
	check(t, open(t, d).Close())
}

func BenchmarkOpen(b *testing.B) {
	d := simdisk.New()
	x := open(b, d)
	check(b, x.Commit(changes(x, 1)))
	check(b, x.Close())
	for b.Loop() {
		check(b, open(b, d.PowerLoss(0)).Close())
	}
}
