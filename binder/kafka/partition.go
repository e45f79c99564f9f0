package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An item is an unfinished record.
type item struct {
	openRecord
	partition *partition
	record    *kgo.Record // nil until it is fetched, and once it is finished
	size      int
	finished  bool
	behind    *item       // the next of its key, in an ordered consumer
	retry     *time.Timer // while it waits for its due time
}

// A partition follows which of its records are unfinished.
type partition struct {
	id int32
	// inherited is what an earlier consumer left, less what has been fetched since.
	inherited progress
	fetched   int64   // the offset after the last that was fetched
	items     []*item // by offset; finished ones are dropped from time to time
	finished  int     // how many of items
	touched   int64   // the offset after the last that is finished or has failed

	lastOfKey map[string]*item
	// stuckBytes counts the items that wait for a retry, or for one of their key.
	stuckBytes int
	paused     bool
	changed    bool // since the last commit
	revoked    bool
}

func newPartition(id int32, from progress) *partition {
	p := &partition{id: id, inherited: from, fetched: from.end, touched: from.end, lastOfKey: make(map[string]*item)}
	if len(from.open) > 0 {
		p.fetched = from.open[0].offset
	}
	return p
}

// add returns the item for the next record, or nil if that is finished already.
func (p *partition) add(r *kgo.Record) *item {
	p.fetched = r.Offset + 1
	state := openRecord{offset: r.Offset}
	// Retention and compaction may have taken some of those that were left open.
	for len(p.inherited.open) > 0 && p.inherited.open[0].offset < r.Offset {
		p.inherited.open, p.changed = p.inherited.open[1:], true
	}
	if r.Offset < p.inherited.end {
		if len(p.inherited.open) == 0 || p.inherited.open[0].offset != r.Offset {
			return nil
		}
		state, p.inherited.open = p.inherited.open[0], p.inherited.open[1:]
	}
	it := &item{openRecord: state, partition: p, record: r, size: sizeOf(r)}
	p.items = append(p.items, it)
	return it
}

// touch notes that an item has finished, or failed.
func (p *partition) touch(it *item) {
	p.touched, p.changed = max(p.touched, it.offset+1), true
	if !it.finished {
		return
	}
	if p.finished++; p.finished > len(p.items)/2 {
		p.items, p.finished = slices.DeleteFunc(p.items, func(it *item) bool { return it.finished }), 0
	}
}

func (p *partition) progress() progress {
	now := progress{end: p.touched}
	for _, it := range p.items {
		if it.offset >= p.touched {
			break
		}
		if !it.finished {
			now.open = append(now.open, it.openRecord)
		}
	}
	now.open = append(now.open, p.inherited.open...)
	return now
}
