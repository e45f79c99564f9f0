package broker

import (
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"example.com/tribus/internal/store/segment"
)

// selection walks the messages that a group selects.
type selection struct {
	cursor  *segment.Cursor
	filter  Filter
	last    Seq
	start   Seq
	earlier roaring64.IntPeekable64
}

func (g *Group) selection(c *segment.Cursor, last Seq) selection {
	s := selection{cursor: c, filter: g.Config().Filter, last: last, start: g.start.Seq}
	if c.Position() < s.start && g.start.Earlier != nil {
		s.earlier = g.start.Earlier.Iterator()
	}
	return s
}

func (s *selection) peek() (*Record, error) {
	for c := s.cursor; s.earlier != nil && c.Position() < s.start; {
		s.earlier.AdvanceIfNeeded(uint64(c.Position()))
		if !s.earlier.HasNext() || Seq(s.earlier.PeekNext()) >= s.start {
			c.Seek(s.start)
			break
		}
		seq := Seq(s.earlier.PeekNext())
		if seq > s.last {
			return nil, nil
		}
		if r, err := c.Get(seq); r != nil || err != nil {
			return r, err
		}
		c.Seek(seq + 1)
	}
	return s.cursor.Find(s.filter, s.last)
}
