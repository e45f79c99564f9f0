package segment

import (
	"errors"
	"slices"

	"example.com/tribus/internal/store/varint"
)

// A File is a segment's file as a checkpoint has it.
type File struct {
	Log            LogID
	Number, Length uint64
}

// ReadFile returns a file's verified bytes. Its log must be pinned.
func (s *Store) ReadFile(f File) ([]byte, error) {
	key, data := cacheKey{f.Log, number(f.Number), segmentSuffix}, make([]byte, f.Length)
	if err := s.files.read(key, data, 0); err != nil {
		return nil, err
	}
	if at, damaged := firstDamage(f.Log, data); damaged {
		return nil, s.files.corrupt(key, int64(at), "a record fails its checksum")
	}
	return data, nil
}

func firstDamage(id LogID, file []byte) (position int, damaged bool) {
	if len(file) < fileHeaderBytes || !slices.Equal(file[:fileHeaderBytes], appendFileHeader(nil)) {
		return 0, true
	}
	for position = fileHeaderBytes; position < len(file); position += declaredBytes(file[position:]) {
		rest := file[position:]
		if len(rest) < recordHeaderBytes || declaredBytes(rest) > len(rest) || !intact(id, rest[:declaredBytes(rest)]) {
			return position, true
		}
	}
	return 0, false
}

// An Import brings a log up to a later state that another replica's checkpoint describes. The log must
// be pinned and checkpointed, and must not change meanwhile.
//
// It works as compaction does: what it lacks goes into files under new numbers, and the old ones stay
// whole until a checkpoint no longer names them. Call Restore for each row and then Fetch. Commit the
// rows of WriteRows and call Adopt, or else call Abandon.
type Import struct {
	local    *Log
	head     head
	segments []*segment
	fetched  []*segment
}

// Import begins to replace the log's state.
func (l *Log) Import() *Import { return &Import{local: l} }

// Restore takes one of the other replica's rows, as Log.Restore does.
func (im *Import) Restore(key, value []byte) error {
	r := varint.NewReader(value)
	if len(key) == 0 {
		im.head = readHead(r)
		return r.Err()
	}
	s, err := readSegment(r)
	im.segments = append(im.segments, s)
	return errors.Join(err, r.Err())
}

// Fetch gets and syncs the files that the log lacks.
func (im *Import) Fetch(get func(File) ([]byte, error)) error {
	l, f := im.local, im.local.store.files
	slices.SortFunc(im.segments, bySequence)
	for _, s := range im.segments {
		theirs := File{l.id, uint64(s.Number), uint64(s.Length)}
		if im.renumber(s) {
			continue
		}
		data, err := get(theirs)
		if err != nil {
			return err
		}
		if _, damaged := firstDamage(l.id, data); damaged || int64(len(data)) != s.Length {
			return errors.New("a segment was damaged on its way")
		}
		im.fetched = append(im.fetched, s)
		file, err := f.create(cacheKey{l.id, s.Number, segmentSuffix})
		if err != nil {
			return err
		}
		if _, err = file.WriteAt(data, 0); err == nil {
			err = file.Sync()
		}
		if file.release(); err != nil {
			return err
		}
	}
	if len(im.fetched) == 0 {
		return nil
	}
	return errors.Join(f.fs.SyncDir(f.folder(l.id)), f.fs.SyncDir(f.dir))
}

// renumber gives a segment the number of a local file that will do for it, or else a new one.
//
// A sequence names one message on every replica, and messages only ever leave a segment. So an older
// file for the same sequences has all that is wanted, and neither side need read anything to know it.
func (im *Import) renumber(s *segment) (reused bool) {
	l := im.local
	l.mu.Lock()
	defer l.mu.Unlock()
	i, found := slices.BinarySearchFunc(l.segments, s, bySequence)
	if !found || l.segments[i].Next != s.Next || l.segments[i].Sealed && !s.Sealed {
		s.Number = l.NextNumber
		l.NextNumber++
		return false
	}
	own := l.segments[i]
	// The other may have compacted its file to erase a message that this one still holds.
	s.Erase = s.Erase || own.Erase || own.Length != s.Length && own.Messages != s.Messages
	s.Number, s.Length, s.checkpointed = own.Number, own.Length, own.Length
	return true
}

// WriteRows records the new state.
func (im *Import) WriteRows(rows Rows) {
	l := im.local
	l.mu.Lock()
	defer l.mu.Unlock()
	im.head.NextNumber = l.NextNumber
	rows.Set(l.rowPrefix, appendHead(nil, im.head))
	for _, s := range im.segments {
		rows.Set(l.segmentKey(s.Number), appendSegment(nil, s.extent, s.live))
	}
}

// Adopt gives the new state to the log, or to one that has since been made in its place. Readers find
// their segments gone, and carry on in the new ones.
func (im *Import) Adopt(l *Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kept := map[number]bool{}
	l.active = nil
	for _, s := range im.segments {
		kept[s.Number] = true
		if !s.Sealed {
			l.active = s
		}
	}
	for _, old := range l.segments {
		if old.dropped = true; !kept[old.Number] {
			l.retire(old)
		}
	}
	im.head.NextNumber = max(im.head.NextNumber, l.NextNumber)
	l.head, l.segments = im.head, im.segments
	l.removals.Add(1)
	for _, s := range l.segments {
		if s.Sealed && l.worthCompacting(s) {
			l.store.janitor.compact(l, s)
		}
	}
	for _, s := range im.fetched {
		if s.Sealed {
			l.store.janitor.rebuildTable(l, s)
		}
	}
}

// Abandon removes what Fetch wrote. Whatever it cannot remove, the next start does.
func (im *Import) Abandon() {
	for _, s := range im.fetched {
		_ = im.local.store.files.remove(im.local.id, s.Number)
	}
}
