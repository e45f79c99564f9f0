package cluster

import (
	"errors"
	"hash/crc32"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"example.com/tribus/internal/store/disk"
)

// A spill is a file of entries that have left memory, and that a follower still needs. It is never
// synced, and means nothing after a restart: at worst the follower gets a snapshot.
type spill struct {
	fs       disk.FS
	path     string
	maxBytes int64

	file   disk.File
	places []spillPlace
}

type spillPlace struct {
	term   uint64
	offset int64
	length uint32
	sum    uint32
}

// maxSpilledEntries bounds the memory that places take.
const maxSpilledEntries = 1 << 19

var errSpillFull = errors.New("the spill is full")

func (s *spill) add(entries []*raftpb.Entry) (err error) {
	if len(entries) == 0 {
		return nil
	}
	if s.file == nil {
		if s.file, err = s.fs.Create(s.path); err != nil {
			s.file = nil
			return err
		}
	}
	var start int64
	if n := len(s.places); n > 0 {
		start = s.places[n-1].offset + int64(s.places[n-1].length)
	}
	var data []byte
	places := s.places
	for _, e := range entries {
		at := len(data)
		if data, err = (proto.MarshalOptions{}).MarshalAppend(data, e); err != nil {
			return err
		}
		places = append(places, spillPlace{e.GetTerm(), start + int64(at), uint32(len(data) - at), crc32.ChecksumIEEE(data[at:])})
	}
	if start+int64(len(data)) > s.maxBytes || len(places) > maxSpilledEntries {
		return errSpillFull
	}
	if _, err := s.file.WriteAt(data, start); err != nil {
		return err
	}
	s.places = places
	return nil
}

// read returns the nth entry, or nil if the file does not give it back.
func (s *spill) read(n int) *raftpb.Entry {
	place := s.places[n]
	data, e := make([]byte, place.length), new(raftpb.Entry)
	if read, _ := s.file.ReadAt(data, place.offset); read < len(data) || crc32.ChecksumIEEE(data) != place.sum || proto.Unmarshal(data, e) != nil {
		return nil
	}
	return e
}

func (s *spill) discard() {
	if s.file != nil {
		// If the file stays, the next spill or start replaces it.
		_ = s.file.Close()
		_ = s.fs.Remove(s.path)
	}
	s.file, s.places = nil, nil
}
