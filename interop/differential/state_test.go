//go:build interop

package differential

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/tribus/internal/broker"
)

var streamNames = []string{"A", "B"}

// A stream is what a run knows of a stream name, to choose operations that are likely to matter.
type stream struct {
	name   string
	exists bool
	// becameInterest is set once an update has given the stream interest retention.
	becameInterest bool
	streamInfo
	consumers map[string]*consumer
	// ids holds the sequence under which each message id was last stored.
	ids      map[string]uint64
	subjects map[uint64]string
	// forgotten holds the ids that are not to be used again. While the last sequence is
	// lastIDForgottenAt, the last id is not to be asked about.
	forgotten         map[string]bool
	lastIDForgottenAt uint64
}

type streamInfo struct {
	Config object
	State  struct {
		Messages int
		First    uint64 `json:"first_seq"`
		Last     uint64 `json:"last_seq"`
		Deleted  []uint64
	}
}

type consumer struct {
	consumerInfo
	// latest holds the last delivery of each message, and open those that await an ack.
	latest, open map[uint64]delivery
	// due holds the messages that were refused with a nak and have not come again.
	due map[uint64]bool
	// highest is the highest sequence delivered.
	highest uint64
	// history is what exceptions need to know of the consumer's past.
	history map[event]bool
}

type consumerInfo struct {
	Name      string
	Config    object
	Delivered struct {
		Count int `json:"consumer_seq"`
	}
	AckPending int `json:"num_ack_pending"`
	Pending    int `json:"num_pending"`
	Waiting    int `json:"num_waiting"`
}

type delivery struct {
	attempt int
	seq     uint64
	// These are the ack subjects, which differ in their timestamps.
	reference, candidate string
}

func (r *run) stream(name string) *stream {
	if r.streams[name] == nil {
		r.streams[name] = &stream{name: name, ids: map[string]uint64{}, subjects: map[uint64]string{}, forgotten: map[string]bool{}}
	}
	return r.streams[name]
}

func (s *stream) observe(info, consumers message) {
	before := s.Config["retention"]
	s.streamInfo = streamInfo{}
	if s.exists = info.decode(&s.streamInfo); !s.exists {
		clear(s.ids)
	}
	s.becameInterest = s.Config["retention"] == "interest" && (s.becameInterest || before == "limits")
	var list struct{ Consumers []consumerInfo }
	consumers.decode(&list)
	known := s.consumers
	s.consumers = map[string]*consumer{}
	for _, i := range list.Consumers {
		c := known[i.Name]
		if c == nil {
			c = &consumer{latest: map[uint64]delivery{}, open: map[uint64]delivery{}, due: map[uint64]bool{}, history: map[event]bool{}}
		}
		c.consumerInfo, s.consumers[i.Name] = i, c
		for seq := range c.open {
			if !s.holds(seq) {
				c.history[lostPending] = true
				c.close(seq)
			}
		}
	}
}

func (s *stream) holds(seq uint64) bool {
	return s.State.Messages > 0 && s.State.First <= seq && seq <= s.State.Last && !slices.Contains(s.State.Deleted, seq)
}

func (s *stream) is(setting string) bool { return s.Config[setting] == true }

func (c *consumer) setting(name string) int {
	value, _ := c.Config[name].(float64)
	return int(value)
}

func (c *consumer) full() bool {
	return c.setting("max_ack_pending") > 0 && c.AckPending >= c.setting("max_ack_pending")
}

func (c *consumer) isLastAttempt(d delivery) bool {
	return c.setting("max_deliver") > 0 && d.attempt >= c.setting("max_deliver")
}

func filterOf(config object) broker.Filter {
	var filter struct {
		One  string   `json:"filter_subject"`
		Many []string `json:"filter_subjects"`
	}
	if (message{body: encode(config)}).decode(&filter); filter.One != "" {
		return broker.Filter{filter.One}
	}
	return filter.Many
}

func selects(config object, subject string) bool { return filterOf(config).Matches([]byte(subject)) }

func (c *consumer) close(seq uint64) {
	delete(c.open, seq)
	delete(c.due, seq)
}

// received notes a delivery. Its ack subject is "$JS.ACK.<stream>.<consumer>.<attempt>.<sequence>...".
func (c *consumer) received(reference, candidate message) {
	tokens := strings.Split(reference.reply, ".")
	d := delivery{reference: reference.reply, candidate: candidate.reply}
	d.attempt, _ = strconv.Atoi(tokens[4])
	d.seq, _ = strconv.ParseUint(tokens[5], 10, 64)
	c.highest = max(c.highest, d.seq)
	if delete(c.due, d.seq); c.Config["ack_policy"] != "none" {
		c.latest[d.seq], c.open[d.seq] = d, d
	}
}

// subject returns one that the stream is likely to capture.
func (r *run) subject(s *stream) string {
	return s.name + "." + oneOf(r, "x", "x", "y", "y", "z", "x.1", "y.1", "y.2")
}

func (r *run) pattern(s *stream) string {
	if r.chance(50) {
		return r.subject(s)
	}
	return oneOf(r, s.name+".>", s.name+".*", s.name+".y.*", s.name+".*.1", "*.x", s.name+".none", ">")
}

// sequence returns one in the stream's range, or just outside it.
func (r *run) sequence(s *stream) uint64 {
	low := max(s.State.First, 2) - 2
	return low + r.Uint64N(s.State.Last+3-low)
}

// anyConsumer returns nil if the stream has none.
func (r *run) anyConsumer(s *stream) *consumer {
	if len(s.consumers) == 0 {
		return nil
	}
	return oneOf(r, s.sortedConsumers()...)
}

func (s *stream) sortedConsumers() []*consumer {
	return slices.SortedFunc(maps.Values(s.consumers), func(a, b *consumer) int { return strings.Compare(a.Name, b.Name) })
}
