package journal

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"slices"

	"example.com/tribus/internal/store/disk"
)

// recovery reads back what an earlier process left.
type recovery struct {
	fs     disk.FS
	dir    string
	logger *slog.Logger
	reader reader

	spares []FileNumber
	// hasNewFile is set if a crash left a half-made file behind.
	hasNewFile bool
	// files are the needed files, oldest first. All but the last have an end record.
	files []survey
	// ahead is the unused file after those, if there is one.
	ahead *survey
}

// A survey is what recovery found in one file.
type survey struct {
	extent
	number    FileNumber
	size      int64
	debrisEnd int64 // From offset to here lie the remains of broken records.
}

func (s survey) isTorn() bool   { return s.debrisEnd > s.offset }
func (s survey) isUnused() bool { return s.isEmpty() && !s.isTorn() }

func (r *recovery) run(from FileNumber, replay func(Record) error) error {
	if err := r.fs.MkdirAll(r.dir); err != nil {
		return err
	}
	if err := r.check(from); err != nil {
		return err
	}
	if err := r.makeDurable(); err != nil {
		return err
	}
	for _, file := range r.files {
		err := r.read(file.number, func() error {
			run, err := r.reader.records(replay)
			if err == nil && run != file.extent {
				return r.reader.corrupt(run.offset, "the file read differently the second time")
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// check surveys every needed file, and fails on anything that a crash cannot explain.
func (r *recovery) check(from FileNumber) error {
	numbers, err := r.list(max(from, firstFile))
	if err != nil {
		return err
	}
	if len(numbers) == 0 && from == 0 {
		return nil
	}
	wanted := max(from, firstFile)
	for _, number := range numbers {
		if number != wanted {
			return r.missing(wanted)
		}
		wanted++
		file, err := r.survey(number)
		switch {
		case err != nil:
			return err
		case r.needsMore():
			r.files = append(r.files, file)
		case r.ahead == nil && file.isUnused():
			r.ahead = &file
		default:
			return &disk.CorruptError{File: filePath(r.dir, r.tail().number), Offset: r.tail().offset,
				Reason: "the record is damaged, and " + fileName(number) + " shows that it had been synced"}
		}
	}
	if r.needsMore() {
		return r.missing(wanted)
	}
	return nil
}

func (r *recovery) tail() survey    { return r.files[len(r.files)-1] }
func (r *recovery) needsMore() bool { return len(r.files) == 0 || r.tail().ended }

func (r *recovery) missing(number FileNumber) error {
	return &disk.CorruptError{File: filePath(r.dir, number), Reason: "the file is missing"}
}

// list returns the numbers of the files from the given one on, and notes the rest as spares.
func (r *recovery) list(from FileNumber) ([]FileNumber, error) {
	names, err := r.fs.List(r.dir)
	var numbers []FileNumber
	for _, name := range names {
		if number, ok := parseFileName(name); ok {
			numbers = append(numbers, number)
		}
	}
	r.hasNewFile = slices.Contains(names, newFileName)
	slices.Sort(numbers)
	older, _ := slices.BinarySearch(numbers, from)
	r.spares = numbers[:older]
	return numbers[older:], err
}

func (r *recovery) survey(number FileNumber) (survey, error) {
	s := survey{number: number}
	err := r.read(number, func() (err error) {
		s.size = r.reader.size
		s.extent, err = r.reader.records(func(Record) error { return nil })
		if err == nil && !s.ended {
			s.debrisEnd, err = r.reader.debris(s.offset)
		}
		return err
	})
	return s, err
}

// read runs use with the reader at the start of a file.
func (r *recovery) read(number FileNumber, use func() error) error {
	path := filePath(r.dir, number)
	f, err := r.fs.Open(path)
	if err != nil {
		return err
	}
	size, err := f.Size()
	if err == nil {
		err = r.reader.start(f, size, path, number)
	}
	if err == nil {
		err = use()
	}
	return errors.Join(err, f.Close())
}

// makeDurable syncs what the earlier process may have left only in memory: the
// names, and the last write that has records.
func (r *recovery) makeDurable() error {
	if err := errors.Join(r.fs.SyncDir(filepath.Dir(r.dir)), r.fs.SyncDir(r.dir)); err != nil {
		return err
	}
	if len(r.files) > 0 && r.tail().isTorn() {
		if err := r.saveTornTail(r.tail()); err != nil {
			return err
		}
	}
	for _, file := range slices.Backward(r.files) {
		if !file.isEmpty() {
			return disk.Resync(r.fs, filePath(r.dir, file.number), file.synced, file.offset)
		}
	}
	return nil
}

func (r *recovery) saveTornTail(file survey) error {
	path, length := filePath(r.dir, file.number), file.debrisEnd-file.offset
	saved := fmt.Sprintf("%s.torn-%d", path, file.offset)
	// A copy from an interrupted recovery is the better one: it predates the end record.
	_, err := r.fs.Stat(saved)
	if err != nil {
		err = r.read(file.number, func() error {
			return disk.WriteFile(r.fs, saved, io.NewSectionReader(r.reader.file, file.offset, length))
		})
	}
	logger := r.logger.With("file", path, "offset", file.offset, "bytes", length)
	switch {
	case disk.IsFull(err): // Only a running broker can free space, so it must start.
		logger.Error("dropped an unfinished journal write, with no space to save a copy", "error", err)
	case err != nil:
		return fmt.Errorf("save the journal's torn tail: %w", err)
	default:
		logger.Warn("dropped an unfinished journal write", "saved", saved)
	}
	return nil
}
