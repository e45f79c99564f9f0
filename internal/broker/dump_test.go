package broker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/tribus/internal/store/segment"
)

// dump spells out everything that a shard's journaled records decide, and nothing that depends on
// files, caches or timing. The shard's mutex must be held.
func dump(b *Broker, s *shard) string {
	var out strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&out, format+"\n", args...) }
	line("issued %d, spent %v, members %s", s.issued, s.spent, s.members)
	if s.number == metaShard {
		for _, id := range slices.Sorted(maps.Keys(b.catalog.claims)) {
			line("claim %d %v", id, b.catalog.claims[id])
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.topics)) {
		dumpTopic(s.topics[id], line)
	}

	timers := map[timer]bool{}
	must(b.index.Scan(s.timers.prefix, func(key, _ []byte) error { timers[s.timers.parseKey(key)] = true; return nil }))
	for _, c := range slices.Concat(s.timers.committing, s.timers.changes) {
		if timers[c.timer] = true; c.removed {
			delete(timers, c.timer)
		}
	}
	line("timers %v", slices.SortedFunc(maps.Keys(timers), compareTimers))
	return out.String()
}

func dumpTopic(t *Topic, line func(string, ...any)) {
	line("topic %d created %d %s %s", t.id, t.created, mustJSON(t.Config()), mustJSON(t.topicState))
	onSubject := map[string]uint64{}
	for _, l := range []*segment.Log{t.log, t.held} {
		line(" log %+v", l.Summary())
		var messages, bytes uint64
		c := l.Cursor(0)
		for r := got(c.Peek()); r != nil; r = got(c.Peek()) {
			line("  %d queue %d/%d at %d %v %s %q %q", r.Seq, r.Queue, r.Offset, r.Time, r.Ageless, r.Subject, r.Header, r.Body)
			if messages, bytes = messages+1, bytes+t.log.SizeOf(r); l == t.log {
				line("  handle %d", t.Handle(r.Seq))
				onSubject[string(r.Subject)]++
			} else {
				line("  handle %d", t.heldBlocks.find(r.Seq))
			}
			c.Advance()
		}
		c.Release()
		if s := l.Summary(); s.Messages != messages || s.Bytes != bytes {
			panic(fmt.Sprintf("topic %s: summary %+v, but read %d messages of %d bytes", t.Name(), s, messages, bytes))
		}
	}

	rows := map[string]uint64{}
	must(got(t.subjects.Snapshot("")).Each(func(name []byte, s subjectState) bool { rows[string(name)] = s.count; return true }))
	if !maps.Equal(rows, onSubject) || uint64(len(rows)) != t.Subjects {
		panic(fmt.Sprintf("topic %s: %d subject rows %v, but read %v", t.Name(), t.Subjects, rows, onSubject))
	}
	for i, table := range t.ids {
		must(got(table.Snapshot("")).Each(func(id []byte, s seenID) bool { line(" id %d %s %v", i, id, s); return true }))
	}
	for _, g := range t.groups.all() {
		if !g.volatile {
			line(" group %d %s %v %x", g.id, mustJSON(storeGroup(g.Config(), g.start)), g.refiltered, g.appendProgress(nil))
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(t.offsets), func(a, b GroupName) int { return cmp.Compare(a.Name, b.Name) }) {
		line(" offsets %v %v", name, t.offsets[name].next)
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func got[T any](value T, err error) T {
	must(err)
	return value
}
