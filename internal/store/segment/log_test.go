package segment

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/disk/simdisk"
)

type memoryRows map[string][]byte

func (m memoryRows) Set(key, value []byte) { m[string(key)] = value }
func (m memoryRows) Delete(key []byte)     { delete(m, string(key)) }

// fixture is one log, and a plain list of what it should hold.
type fixture struct {
	*testing.T
	disk         *simdisk.Disk
	rows         memoryRows
	segmentBytes int64
	store        *Store
	log          *Log
	want         []Record
}

func newFixture(t *testing.T, segmentBytes int64) *fixture {
	f := &fixture{T: t, disk: simdisk.New(), rows: memoryRows{}, segmentBytes: segmentBytes}
	f.must(f.open())
	f.must(f.disk.SyncDir("/"))
	t.Cleanup(func() { f.store.Close() })
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) open() error {
	f.store = NewStore(Options{FS: f.disk, Dir: "/topics", SegmentBytes: f.segmentBytes, Logger: slog.New(slog.DiscardHandler)})
	f.log = f.store.NewLog(7, []byte("l"))
	for _, key := range slices.Sorted(maps.Keys(f.rows)) {
		f.must(f.log.Restore([]byte(key[1:]), f.rows[key]))
	}
	return f.store.Recover([]*Log{f.log})
}

func (f *fixture) checkpoint() {
	c := f.store.Cut()
	f.must(c.Sync())
	c.WriteRows(f.rows)
	c.Finish()
	synctest.Wait()
}

func (f *fixture) restart() error {
	f.store.Close()
	f.disk = f.disk.Kill()
	return f.open()
}

func (f *fixture) append(r Record) {
	f.log.Append(&r)
	f.want = append(f.want, r)
}

func (f *fixture) fill(n int, subject func(i int) string) {
	for i := range n {
		f.append(Record{Message: message.Message{Subject: []byte(subject(i)), Body: make([]byte, 100)}})
	}
}

func (f *fixture) where(keep func(Record) bool) (found []string) {
	for _, r := range f.want {
		if keep(r) {
			found = append(found, spell(&r))
		}
	}
	return found
}

func spell(r *Record) string {
	return fmt.Sprint(r.Seq, r.Time, r.Queue, r.Offset, r.Ageless, r.Dialect, string(r.Subject), string(r.Header), len(r.Body))
}

func (f *fixture) same(what string, got, want []string) {
	f.Helper()
	if !slices.Equal(got, want) {
		f.Fatalf("%s: got %d records, want %d\n%q\n%q", what, len(got), len(want), got[:min(5, len(got))], want[:min(5, len(want))])
	}
}

func (f *fixture) find(c *Cursor, filter Filter) (found []string, err error) {
	defer c.Release()
	for {
		r, err := c.Find(filter, 1<<62)
		if r == nil {
			return found, err
		}
		found = append(found, spell(r))
		c.Advance()
	}
}

func (f *fixture) checkReads(random *rand.Rand, c *Cursor) {
	last := f.log.Summary().Last
	from := Seq(random.Uint64N(uint64(last) + 2))
	if len(f.want) > 0 && random.IntN(2) == 0 {
		from = f.want[random.IntN(len(f.want))].Seq
	}
	filter := []Filter{nil, {"a.1"}, {"*.2", "a.2"}, {"rare.>"}, {fmt.Sprint("rare.", random.IntN(50))}}[random.IntN(5)]
	want := f.where(func(r Record) bool { return r.Seq >= from && filter.Matches(r.Subject) })

	c.Seek(from)
	got, err := f.find(c, filter)
	f.must(err)
	f.same(fmt.Sprint("find ", filter, " from ", from), got, want)

	view := f.log.View(from, last)
	count, err := view.Count(filter)
	f.must(err)
	newest, err := view.FromEnd(filter, 1)
	f.must(err)
	if int(count) != len(want) || len(want) > 0 && !strings.HasPrefix(want[len(want)-1], fmt.Sprint(newest, " ")) {
		f.Fatalf("%v from %d: counted %d, newest %d; want %d", filter, from, count, newest, len(want))
	}
	if got, want := f.log.CountFrom(from), f.where(func(r Record) bool { return r.Seq >= from }); int(got) != len(want) {
		f.Fatalf("%d messages from %d, want %d", got, from, len(want))
	}

	q := Queue(random.IntN(4))
	_, end := f.log.QueueRange(q)
	offset := Offset(random.Uint64N(uint64(end) + 1))
	got = nil
	f.must(f.log.ReadQueue(q, offset, func(r *Record) bool { got = append(got, spell(r)); return true }))
	f.same(fmt.Sprint("queue ", q, " from ", offset), got, f.where(func(r Record) bool { return r.Queue == q && r.Offset >= offset }))

	at := random.Int64N(f.log.Summary().LastTime + 2)
	seq, err := f.log.SeqAt(at)
	f.must(err)
	f.same(fmt.Sprint("time ", at), f.where(func(r Record) bool { return r.Seq >= seq }), f.where(func(r Record) bool { return r.Time >= at }))
}

func (f *fixture) appendRandom(random *rand.Rand) {
	r := Record{Time: f.log.Summary().LastTime + random.Int64N(3), Queue: Queue(random.IntN(3)), Ageless: random.IntN(9) == 0}
	r.Dialect, r.Header = message.Dialect(random.IntN(3)), []byte("h")[:random.IntN(2)]
	r.Subject, r.Body = fmt.Append(nil, "a.", random.IntN(3)), make([]byte, random.IntN(400))
	switch random.IntN(300) {
	case 0:
		r.Body = make([]byte, random.IntN(2*maxReadBytes))
	case 1:
		r.Seq = f.log.Summary().Last + Seq(1)<<random.IntN(33)
	case 2, 3:
		r.Subject, r.Queue = fmt.Append(nil, "rare.", random.IntN(50)), 3
	}
	f.append(r)
}

func TestLogAgreesWithAList(t *testing.T) {
	seeds, steps := uint64(6), 120
	if testing.Short() {
		seeds, steps = 3, 40
	}
	for seed := range seeds {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			f := newFixture(t, []int64{8 << 10, 200 << 10, 1 << 20}[seed%3])
			cursor := f.log.Cursor(0)
			for range steps {
				switch n := random.IntN(20); {
				case n < 8:
					for range random.IntN(300) {
						f.appendRandom(random)
					}
				case n < 12:
					start, share := random.IntN(len(f.want)+1)*random.IntN(2), random.Float64()
					end := min(len(f.want), start+random.IntN(600))
					kept := slices.DeleteFunc(slices.Clone(f.want[start:end]), func(r Record) bool { return random.Float64() < share && f.log.Remove(&r) })
					f.want = slices.Replace(f.want, start, end, kept...)
				case n < 13:
					if span, ok := f.log.OldestSpan(); ok {
						f.log.RemoveOldestSpan()
						f.want = f.want[span.Messages:]
					}
				case n < 18:
					f.checkpoint()
				default:
					f.checkpoint()
					f.store.Close()
					f.disk = f.disk.PowerLoss(random.Uint64N(3))
					f.must(f.open())
					cursor = f.log.Cursor(0)
				}
				f.checkReads(random, &cursor)
			}
		})
	}
}

func (f *fixture) bytesOnDisk() (total int64) {
	names, _ := f.disk.List("/topics/7")
	for _, name := range names {
		info, err := f.disk.Stat("/topics/7/" + name)
		f.must(err)
		total += info.Size()
	}
	return total
}

func TestCompactionFreesHoles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 64<<10)
		f.fill(5000, func(int) string { return "a" })
		f.checkpoint()
		before := f.bytesOnDisk()
		f.want = slices.DeleteFunc(f.want, func(r Record) bool { return r.Seq%50 != 1 && f.log.Remove(&r) })
		f.checkpoint()
		f.checkpoint()
		if after := f.bytesOnDisk(); after > before/20 {
			t.Errorf("%d of %d bytes are left for one message in 50", after, before)
		}
		c := f.log.Cursor(0)
		got, err := f.find(&c, nil)
		f.must(err)
		f.same("after compaction", got, f.where(func(Record) bool { return true }))
	})
}

// countingFS counts the bytes read from segments.
type countingFS struct {
	disk.FS
	bytes *int
}

type countingFile struct {
	disk.File
	bytes *int
}

func (c countingFS) Open(name string) (disk.File, error) {
	file, err := c.FS.Open(name)
	if err != nil || !strings.HasSuffix(name, segmentSuffix) {
		return file, err
	}
	return countingFile{file, c.bytes}, nil
}

func (c countingFile) ReadAt(b []byte, at int64) (int, error) {
	*c.bytes += len(b)
	return c.File.ReadAt(b, at)
}

func TestRareSubjectIsFoundWithoutAScan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 128<<10)
		f.fill(100_000, func(i int) string {
			if i%40_000 == 30_000 {
				return "rare.x"
			}
			return fmt.Sprint("common.", i%1000)
		})
		f.checkpoint()
		f.must(f.restart())
		read := 0
		f.store.files.fs = countingFS{f.disk, &read}

		c := f.log.Cursor(0)
		found, err := f.find(&c, Filter{"rare.*"})
		f.must(err)
		count, err := f.log.View(0, 1<<62).Count(Filter{"rare.*"})
		f.must(err)
		if total := f.bytesOnDisk(); len(found) != 2 || count != 2 || int64(read) > total/20 {
			t.Errorf("found %d and counted %d of 2, reading %d of %d bytes", len(found), count, read, total)
		}
	})
}

func TestDamageIsReportedWithFileAndOffset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 64<<10)
		f.fill(2000, func(int) string { return "a" })
		f.checkpoint()
		const size = recordHeaderBytes + 1 + 100
		const tenth = fileHeaderBytes + 9*size
		for at := range int64(size) {
			f.disk.FlipBit("/topics/7/0.seg", tenth+at)
			f.must(f.restart())
			c := f.log.Cursor(0)
			found, err := f.find(&c, nil)
			var corrupt *disk.CorruptError
			if len(found) != 9 || !errors.As(err, &corrupt) || corrupt.File != "/topics/7/0.seg" || corrupt.Offset != tenth {
				t.Fatalf("byte %d flipped: read %d messages, then %v", at, len(found), err)
			}
			if r, err := c.Get(400); r == nil {
				t.Fatalf("byte %d flipped: a later message of the segment: %v", at, err)
			}
			f.disk.FlipBit("/topics/7/0.seg", tenth+at)
		}

		f.disk.FlipBit("/topics/7/0.seg", 5)
		f.must(f.restart())
		c := f.log.Cursor(0)
		if _, err := c.Peek(); !errors.As(err, new(*disk.VersionError)) {
			t.Errorf("a newer segment: %v", err)
		}
		f.must(f.disk.Remove("/topics/7/1.seg"))
		if err := f.restart(); !errors.Is(err, disk.ErrCorrupt) || !strings.Contains(err.Error(), "1.seg") {
			t.Errorf("a missing segment: %v", err)
		}
	})
}

func TestDamagedTableIsRebuilt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 64<<10)
		f.fill(600, func(i int) string { return fmt.Sprint("a.", i%3) })
		f.checkpoint()
		const table = "/topics/7/0.tab"
		whole, err := disk.ReadFile(f.disk, table)
		f.must(err)
		for at := 0; at < len(whole); at += 5 {
			f.disk.FlipBit(table, int64(at))
			f.must(f.restart())
			count, err := f.log.View(0, 600).Count(Filter{"a.1"})
			f.must(err)
			c := f.log.Cursor(0)
			if r, err := c.Get(400); count != 200 || r == nil {
				t.Fatalf("byte %d flipped: counted %d; %v", at, count, err)
			}
			synctest.Wait()
			if now, _ := disk.ReadFile(f.disk, table); !slices.Equal(now, whole) {
				t.Fatalf("byte %d flipped: the table was not rebuilt", at)
			}
		}
	})
}

func TestFiltersDoNotShareAnswers(t *testing.T) {
	f := newFixture(t, 64<<10)
	f.fill(10, func(int) string { return "a" })
	for i, filter := range []Filter{{"a b"}, {"a", "b"}} {
		if n, err := f.log.View(0, 10).Count(filter); n != uint64(10*i) || err != nil {
			t.Errorf("%q: counted %d, %v", filter, n, err)
		}
	}
}

// stalledFS holds up the making of files until resume is closed, and then refuses it.
type stalledFS struct {
	disk.FS
	resume chan struct{}
}

func (s stalledFS) Create(string) (disk.File, error) {
	<-s.resume
	return nil, errors.New("no room")
}

func TestErasureSurvivesAStopDuringCompaction(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, 64<<10)
		f.fill(10, func(int) string { return "a" })
		f.checkpoint()
		stalled := stalledFS{f.disk, make(chan struct{})}
		f.store.files.fs = stalled
		f.log.Remove(&f.want[4])
		f.log.Erase(5)
		f.checkpoint()
		f.log.Remove(&f.want[5])
		f.checkpoint()
		close(stalled.resume)

		f.must(f.restart())
		synctest.Wait()
		f.checkpoint()
		if _, err := f.disk.Stat("/topics/7/0.seg"); err == nil {
			t.Error("the file that holds the erased message is still there")
		}
	})
}
