package simdisk_test

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"syscall"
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

// withFile returns a disk with one durable file, named "f", and that file open.
func withFile(t *testing.T, content string) (*simdisk.Disk, disk.File) {
	d := simdisk.New()
	check(t, disk.WriteFile(d, "f", strings.NewReader(content)))
	f, err := d.Open("f")
	check(t, err)
	return d, f
}

func write(f disk.File, content string, offset int64) error {
	_, err := f.WriteAt([]byte(content), offset)
	return err
}

// read returns a file's content with each run of one byte squeezed, or "-" if it is missing.
func read(t *testing.T, d *simdisk.Disk, name string) string {
	content, err := disk.ReadFile(d, name)
	if errors.Is(err, fs.ErrNotExist) {
		return "-"
	}
	check(t, err)
	return string(slices.Compact(content))
}

// requireOutcomes checks all that power cuts can leave in the named files. The first is that of seed 0.
func requireOutcomes(t *testing.T, d *simdisk.Disk, names []string, want ...string) {
	t.Helper()
	outcome := func(seed uint64) string {
		image := d.PowerLoss(seed)
		var contents []string
		for _, name := range names {
			contents = append(contents, read(t, image, name))
		}
		return strings.Join(contents, " ")
	}
	seen := map[string]bool{}
	for seed := range uint64(300) {
		first, second := outcome(seed), outcome(seed)
		if first != second {
			t.Fatalf("seed %d gave %q and then %q", seed, first, second)
		}
		seen[first] = true
	}
	if got := slices.Sorted(maps.Keys(seen)); outcome(0) != want[0] || !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("outcomes are %q, and %q for seed 0; want %q", got, outcome(0), want)
	}
}

var onlyF = []string{"f"}

func sectors(letters string) (content string) {
	for _, letter := range letters {
		content += strings.Repeat(string(letter), 512)
	}
	return content
}

func TestWritesTearBetweenSectorsUntilSynced(t *testing.T) {
	d, f := withFile(t, sectors("ab"))
	check(t, write(f, sectors("AB"), 0))
	requireOutcomes(t, d, onlyF, "ab", "Ab", "aB", "AB")
	check(t, f.Sync())
	requireOutcomes(t, d, onlyF, "AB")
}

func TestLengthAndDataSurviveSeparately(t *testing.T) {
	d, f := withFile(t, sectors("a"))
	check(t, write(f, "b", 512))
	requireOutcomes(t, d, onlyF, "a", "a\x00", "ab")
	check(t, errors.Join(f.Sync(), f.Truncate(1)))
	requireOutcomes(t, d, onlyF, "ab", "a")
}

func TestRenameIsAtomicAndOrderedWithItsNames(t *testing.T) {
	d, _ := withFile(t, "old")
	check(t, d.Rename("f", "g"))
	f, err := d.Create("f")
	check(t, err)
	check(t, errors.Join(write(f, "new", 0), f.Sync()))
	requireOutcomes(t, d, []string{"f", "g"}, "old -", "- old", "new old")
	check(t, d.SyncDir("."))
	requireOutcomes(t, d, []string{"f", "g"}, "new old")
}

func TestUnsyncedDirectoryCanVanishWhole(t *testing.T) {
	d := simdisk.New()
	check(t, errors.Join(d.MkdirAll("dir"), disk.WriteFile(d, "dir/f", strings.NewReader("x"))))
	requireOutcomes(t, d, []string{"dir/f"}, "-", "x")
}

func TestKillKeepsUnsyncedDataUnsyncedAndDropsLocks(t *testing.T) {
	d, f := withFile(t, "a")
	_, err := d.Lock("f")
	check(t, errors.Join(err, write(f, "b", 0)))
	killed := d.Kill()
	check(t, errors.Join(write(f, "c", 0), f.Sync()))

	if got := read(t, killed, "f"); got != "b" {
		t.Fatalf("the copy reads %q", got)
	}
	requireOutcomes(t, killed, onlyF, "a", "b")
	_, err = killed.Lock("f")
	check(t, errors.Join(err, killed.Remove("f"), killed.SyncDir(".")))
	requireOutcomes(t, d, onlyF, "c")
}

func TestFailedSyncLosesDataUntilItIsWrittenAgain(t *testing.T) {
	d, f := withFile(t, "a")
	check(t, write(f, "b", 0))
	d.FailWhen(func(simdisk.Op) error { return syscall.EIO })
	if err := f.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("Sync = %v", err)
	}
	d.FailWhen(nil)
	check(t, f.Sync())
	requireOutcomes(t, d, onlyF, "a")
	check(t, disk.Resync(d, "f", 0, 1))
	requireOutcomes(t, d, onlyF, "b")
}

func TestObserveComesBeforeEachChange(t *testing.T) {
	d, f := withFile(t, "a")
	var seen []string
	d.Observe(func(op simdisk.Op) { seen = append(seen, string(op.Kind), op.Path, read(t, d.PowerLoss(0), "f")) })
	check(t, errors.Join(write(f, "b", 0), f.Sync(), d.Remove("f")))
	if got, want := strings.Join(seen, " "), "write f a sync f a remove f b"; got != want {
		t.Fatalf("saw %q, want %q", got, want)
	}
}

func TestIgnoredSyncSavesNothing(t *testing.T) {
	d, f := withFile(t, "a")
	d.IgnoreSyncs(func(path string) bool { return path == "f" })
	check(t, errors.Join(write(f, "b", 0), f.Sync()))
	requireOutcomes(t, d, onlyF, "a", "b")
}

func TestFlippedBitIsStoredInThatDiskOnly(t *testing.T) {
	d, _ := withFile(t, "b")
	image := d.Kill()
	d.FlipBit("f", 0)
	requireOutcomes(t, d, onlyF, "c")
	requireOutcomes(t, image, onlyF, "b")
}

func TestCapacity(t *testing.T) {
	d, f := withFile(t, "abc")
	d.SetCapacity(4)
	if !disk.IsFull(write(f, "de", 3)) || !disk.IsFull(f.Preallocate(5)) {
		t.Fatal("the file grew past the capacity")
	}
	check(t, write(f, "ABCD", 0))
	check(t, d.Remove("f"))
	for image, want := range map[*simdisk.Disk]int64{d: 4, d.PowerLoss(0): 1} {
		if free, err := image.FreeBytes("."); free != want || err != nil {
			t.Errorf("FreeBytes = %d, %v; want %d", free, err, want)
		}
	}
}
