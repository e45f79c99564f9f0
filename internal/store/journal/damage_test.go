package journal

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"strings"
	"testing"

	"example.com/tribus/internal/store/disk"
	"example.com/tribus/internal/store/disk/simdisk"
)

func modify(t *testing.T, d *simdisk.Disk, number FileNumber, change func(disk.File) error) {
	f, err := d.Open(filePath(dir, number))
	check(t, err)
	check(t, errors.Join(change(f), f.Sync(), f.Close()))
}

func overwrite(t *testing.T, d *simdisk.Disk, number FileNumber, offset int64, b []byte) {
	modify(t, d, number, func(f disk.File) error {
		_, err := f.WriteAt(b, offset)
		return err
	})
}

func requireCorrupt(t *testing.T, d *simdisk.Disk, from, number FileNumber) (offset int64) {
	t.Helper()
	before := snapshot(t, d)
	s, err := tryOpen(d, from)
	corrupt, ok := errors.AsType[*disk.CorruptError](err)
	if !ok || corrupt.File != filePath(dir, number) {
		t.Fatalf("got %v, want corruption in file %d", err, number)
	}
	if s.last != 0 || !maps.Equal(before, snapshot(t, d)) {
		t.Fatal("a corrupt journal was replayed or changed")
	}
	return corrupt.Offset
}

// threeFiles returns a closed journal whose three files each hold two batches,
// and the offset at which each file's records end, leaving out the final seal.
func threeFiles(t *testing.T) (*simdisk.Disk, map[FileNumber]int64) {
	d, ends := simdisk.New(), map[FileNumber]int64{}
	for number := firstFile; number <= 3; number++ {
		s := open(t, d, 0)
		check(t, s.append(30, 0))
		check(t, s.append(450))
		ends[number] = s.current.offset
		if number < 3 {
			ends[number] += trailerBytes
		}
		check(t, s.Close())
	}
	return d, ends
}

func TestEveryDamagedByteIsReported(t *testing.T) {
	base, ends := threeFiles(t)
	for number, end := range ends {
		for offset := range end {
			d := base.Kill()
			d.FlipBit(filePath(dir, number), offset)
			if got := requireCorrupt(t, d, 0, number); got > offset || offset-got >= recordHeaderBytes+450 {
				t.Fatalf("damage at offset %d of file %d was reported at %d", offset, number, got)
			}
		}
	}
}

func TestLostFilesAndPartsAreReported(t *testing.T) {
	base, ends := threeFiles(t)
	for number, end := range ends {
		for name, damage := range map[string]func(*simdisk.Disk){
			"removed":       func(d *simdisk.Disk) { check(t, d.Remove(filePath(dir, number))) },
			"emptied":       func(d *simdisk.Disk) { modify(t, d, number, func(f disk.File) error { return f.Truncate(0) }) },
			"cut short":     func(d *simdisk.Disk) { modify(t, d, number, func(f disk.File) error { return f.Truncate(end - 1) }) },
			"zeroed":        func(d *simdisk.Disk) { overwrite(t, d, number, 0, make([]byte, testFileBytes)) },
			"records blank": func(d *simdisk.Disk) { overwrite(t, d, number, fileHeaderBytes, make([]byte, end-fileHeaderBytes)) },
			"another's": func(d *simdisk.Disk) {
				overwrite(t, d, number, 0, []byte(snapshot(t, d)[fileName(number%3+1)]))
			},
		} {
			t.Run(fmt.Sprint(number, name), func(t *testing.T) {
				d := base.Kill()
				damage(d)
				requireCorrupt(t, d, 0, number)
			})
		}
	}
	requireCorrupt(t, base, 4, 4)
}

func TestDamageInASpareDoesNotMatter(t *testing.T) {
	d, _ := threeFiles(t)
	d.FlipBit(filePath(dir, 1), 0)
	open(t, d, 2).requireRecords(t, 4, 9)
}

func TestNewerFormatIsRefused(t *testing.T) {
	d, _ := threeFiles(t)
	header := fileHeader{number: 3}.encode()
	le.PutUint32(header[8:], formatVersion+1)
	le.PutUint32(header[60:], crc32.Checksum(header[:60], castagnoli))
	overwrite(t, d, 3, 0, header)
	_, err := tryOpen(d, 0)
	if version, ok := errors.AsType[*disk.VersionError](err); !ok || version.Found != formatVersion+1 {
		t.Fatalf("got %v", err)
	}
}

func TestTornTailIsSavedAndLoggedOnce(t *testing.T) {
	base := simdisk.New()
	s := open(t, base, 0)
	check(t, s.append(10))
	start := s.current.offset
	check(t, s.append(20))
	for offset := start; offset < s.current.offset; offset++ {
		d := base.Kill()
		d.FlipBit(filePath(dir, 1), offset)
		tail := snapshot(t, d)[fileName(1)][start:s.current.offset]

		recovered := open(t, d, 0)
		recovered.requireRecords(t, 1, 1)
		saved := snapshot(t, d)[fmt.Sprintf("%s.torn-%d", fileName(1), start)]
		if !recovered.sawTornTail() || !strings.HasPrefix(saved, tail) {
			t.Fatalf("damage at %d: saved %q, logged %q", offset, saved, &recovered.log)
		}
		if open(t, d.Kill(), 0).sawTornTail() {
			t.Fatal("the torn tail was reported twice")
		}
	}
}

func TestTornTailOnAFullDiskDoesNotStopOpen(t *testing.T) {
	d := simdisk.New()
	s := open(t, d, 0)
	check(t, s.append(10, 10))
	d = d.Kill()
	d.FlipBit(filePath(dir, 1), s.current.offset-1)
	d.SetCapacity(0)
	recovered := open(t, d, 0)
	recovered.requireRecords(t, 1, 1)
	if !recovered.sawTornTail() {
		t.Fatal("nothing was logged")
	}
}

func TestDataCannotPoseAsProofOfASync(t *testing.T) {
	d := simdisk.New()
	s := open(t, d, 0)
	check(t, s.append(10))
	start := s.current.offset

	// One header has the right place and a guessed salt. The other has the real
	// salt, as a copy of this very file would, and is in the wrong place.
	guessed := cursor{salt: newSalt(), offset: start + recordHeaderBytes}
	copied := cursor{salt: s.current.salt, offset: 3000}
	data := copied.appendRecord(guessed.appendRecord(nil, kindSeal, &Record{}, 3000), kindSeal, &Record{}, 3000)
	check(t, s.Append([]Record{{Data: data}}))

	d = d.Kill()
	overwrite(t, d, 1, start, make([]byte, recordHeaderBytes))
	open(t, d, 0).requireRecords(t, 1, 1)
}

func TestProofIsFoundAcrossReadWindows(t *testing.T) {
	for shift := range recordHeaderBytes + 2 {
		d := simdisk.New()
		s := open(t, d, 0)
		check(t, s.append(readAheadBytes-fileHeaderBytes-recordHeaderBytes-shift))
		check(t, s.Close())
		d.FlipBit(filePath(dir, 1), fileHeaderBytes+12)
		requireCorrupt(t, d, 0, 1)
	}
}

// FuzzReader patches a valid file. Whatever is read must be a prefix of what was written.
func FuzzReader(f *testing.F) {
	header := fileHeader{number: 1, salt: salt{1, 2, 3, 4, 5, 6, 7, 8}}
	original, c := header.encode(), startOfFile(header.salt)
	for index := range Index(6) {
		record := numbered(index+1, int(index)*20)
		original = c.appendRecord(original, kindData, &record, c.offset)
	}
	original = c.appendRecord(original, kindSeal, &Record{}, c.offset)
	f.Add([]byte{}, uint16(0), uint16(len(original)))
	f.Add(header.salt[:], uint16(200), uint16(300))
	f.Add(original[fileHeaderBytes:], uint16(100), uint16(2000))

	f.Fuzz(func(t *testing.T, patch []byte, at, size uint16) {
		content := make([]byte, size)
		copy(content, original)
		copy(content[min(at, size):], patch)

		var r reader
		if r.start(bytes.NewReader(content), int64(size), "file", 1) != nil {
			return
		}
		var last Index
		run, err := r.records(func(record Record) error {
			last++
			if want := numbered(last, int(last-1)*20); record.Index != last || !bytes.Equal(record.Data, want.Data) {
				t.Fatalf("read %v, want %v", record, want)
			}
			return nil
		})
		check(t, err)
		end, err := r.debris(run.offset)
		if !errors.Is(err, disk.ErrCorrupt) && (err != nil || end < run.offset || end > int64(size)) {
			t.Fatalf("records end at %d and debris at %d of %d, error %v", run.offset, end, size, err)
		}
	})
}
