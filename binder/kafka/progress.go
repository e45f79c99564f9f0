package kafka

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"strings"
	"time"
)

// A progress is how far a group is in one partition. Every record before end is
// finished, except the open ones, and every record from end on is untouched.
//
// It is committed as the first open offset, with this metadata if anything after
// that has been touched: progressPrefix, and the base64 of unsigned varints.
//
//	the committed offset, so that metadata which another client has kept is not believed
//	end, less the committed offset
//	for each open record:
//	    its offset, less the one before (or less the committed offset)
//	    its attempts
//	    when it is due, in Unix milliseconds, if it has had an attempt
type progress struct {
	open []openRecord // by offset
	end  int64
}

type openRecord struct {
	offset   int64
	attempts int
	due      time.Time
}

const (
	progressPrefix = "tribus1:"
	// maxProgressBytes is the default of a broker's offset.metadata.max.bytes.
	maxProgressBytes = 4096
)

// encode returns what to commit. Where the metadata would pass limit, the records
// from there on pass for untouched, and the finished ones among them come again.
func (p progress) encode(limit int) (offset int64, metadata string) {
	if len(p.open) == 0 {
		return p.end, ""
	}
	offset, end := p.open[0].offset, p.end
	room := base64.RawStdEncoding.DecodedLen(max(limit-len(progressPrefix), 0)) - 2*binary.MaxVarintLen64
	var list []byte
	previous := offset
	for _, r := range p.open {
		longer := binary.AppendUvarint(binary.AppendUvarint(list, uint64(r.offset-previous)), uint64(r.attempts))
		if r.attempts > 0 {
			longer = binary.AppendUvarint(longer, uint64(max(r.due.UnixMilli(), 0)))
		}
		if len(longer) > room {
			end = r.offset
			break
		}
		list, previous = longer, r.offset
	}
	if end == offset {
		return offset, ""
	}
	head := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(offset)), uint64(end-offset))
	return offset, progressPrefix + base64.RawStdEncoding.EncodeToString(append(head, list...))
}

// decodeProgress goes by the offset alone if the metadata is not wholly right.
func decodeProgress(offset int64, metadata string) progress {
	encoded, sound := strings.CutPrefix(metadata, progressPrefix)
	rest, err := base64.RawStdEncoding.DecodeString(encoded)
	sound = sound && err == nil
	next := func(most int64) int64 {
		n, size := binary.Uvarint(rest)
		if size <= 0 || most < 0 || n > uint64(most) {
			sound = false
			return 0
		}
		rest = rest[size:]
		return int64(n)
	}
	stated := next(math.MaxInt64)
	p := progress{end: offset + next(math.MaxInt64-offset)}
	for at := offset; sound && len(rest) > 0; {
		gap := next(p.end - at - 1)
		sound = sound && (gap == 0) == (len(p.open) == 0)
		at += gap
		r := openRecord{offset: at, attempts: int(next(math.MaxInt32))}
		if r.attempts > 0 {
			r.due = time.UnixMilli(next(math.MaxInt64))
		}
		p.open = append(p.open, r)
	}
	if !sound || stated != offset || len(p.open) == 0 {
		return progress{end: offset}
	}
	return p
}
