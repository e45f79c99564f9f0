package ingest

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/header"
	"example.com/tribus/internal/message"
)

// directives are the headers that tell a stream what to do with a message, as slices of it.
type directives struct {
	id, rollup, ttl, increment, streamSource []byte
	delay, deliverAt                         []byte

	expectedStream, expectedLastSeq, expectedLastID, expectedSubjectSeq, expectedSubject []byte

	batchID, batchSeq, batchCommit []byte

	schedule, scheduleTarget, scheduleSource, scheduleTTL, scheduleRollup, scheduleZone []byte
	scheduler, scheduleNext                                                             []byte
}

// read takes the first of each header.
func (d *directives) read(m *message.Message) {
	for name, value := range m.Headers() {
		switch string(name) {
		case header.MsgID:
			d.id = first(d.id, value)
		case header.Rollup:
			d.rollup = first(d.rollup, value)
		case header.TTL:
			d.ttl = first(d.ttl, value)
		case header.Increment:
			d.increment = first(d.increment, value)
		case header.StreamSource:
			d.streamSource = first(d.streamSource, value)
		case header.Delay:
			d.delay = first(d.delay, value)
		case header.DeliverAt:
			d.deliverAt = first(d.deliverAt, value)
		case header.ExpectedStream:
			d.expectedStream = first(d.expectedStream, value)
		case header.ExpectedLastSeq:
			d.expectedLastSeq = first(d.expectedLastSeq, value)
		case header.ExpectedLastID:
			d.expectedLastID = first(d.expectedLastID, value)
		case header.ExpectedSubjectSeq:
			d.expectedSubjectSeq = first(d.expectedSubjectSeq, value)
		case header.ExpectedSubject:
			d.expectedSubject = first(d.expectedSubject, value)
		case header.BatchID:
			d.batchID = first(d.batchID, value)
		case header.BatchSeq:
			d.batchSeq = first(d.batchSeq, value)
		case header.BatchCommit:
			d.batchCommit = first(d.batchCommit, value)
		case header.Schedule:
			d.schedule = first(d.schedule, value)
		case header.ScheduleTarget:
			d.scheduleTarget = first(d.scheduleTarget, value)
		case header.ScheduleSource:
			d.scheduleSource = first(d.scheduleSource, value)
		case header.ScheduleTTL:
			d.scheduleTTL = first(d.scheduleTTL, value)
		case header.ScheduleRollup:
			d.scheduleRollup = first(d.scheduleRollup, value)
		case header.ScheduleTimeZone:
			d.scheduleZone = first(d.scheduleZone, value)
		case header.Scheduler:
			d.scheduler = first(d.scheduler, value)
		case header.ScheduleNext:
			d.scheduleNext = first(d.scheduleNext, value)
		}
	}
}

func first(earlier, later []byte) []byte {
	if len(earlier) > 0 {
		return earlier
	}
	return later
}

func anySet(values ...[]byte) bool {
	for _, v := range values {
		if len(v) > 0 {
			return true
		}
	}
	return false
}

func (d *directives) expectsPosition() bool {
	return anySet(d.expectedLastSeq, d.expectedLastID, d.expectedSubjectSeq, d.expectedSubject)
}

// direct checks a publisher's directives in upstream's order, and turns them into options. It may give
// the message a new header block.
func (s *Stream) direct(m *message.Message, d *directives, o *broker.AppendOptions) error {
	if err := s.checkIncrement(m, d); err != nil {
		return err
	}
	switch {
	case len(d.expectedStream) > 0 && string(d.expectedStream) != s.Config.Name:
		return errWrongStream
	case len(d.expectedSubject) > 0 && len(d.expectedSubjectSeq) == 0:
		return errSubjectWithoutSeq
	}
	ttl, ttlValid := parseTTL(d.ttl)
	if (ttl != 0 || !ttlValid && len(d.batchID) > 0) && !s.Config.AllowMsgTTL {
		return errTTLDisabled
	}
	o.ID, o.ExpectLastID, o.ExpectSubject = d.id, d.expectedLastID, d.expectedSubject
	o.ExpectLast, o.ExpectLastOnSubject = parseExpected(d.expectedLastSeq), parseExpected(d.expectedSubjectSeq)

	if err := s.directSchedule(m, d, o); err != nil {
		return err
	}
	if len(d.streamSource) > 0 {
		return errSourceHeader
	}
	if err := s.directRollup(d, o); err != nil {
		return err
	}
	if s.Config.AllowCounter && len(d.increment) == 0 {
		return errIncrementMissing
	}
	if !ttlValid {
		return errTTLInvalid
	}
	s.directTTL(m, ttl, o)
	return d.directDelay(m, o)
}

// parseExpected reads text that is no number as a sequence that no stream reaches.
func parseExpected(text []byte) broker.Expected {
	if len(text) == 0 {
		return broker.Expected{}
	}
	seq, err := strconv.ParseUint(string(text), 10, 64)
	if err != nil {
		seq = math.MaxUint64
	}
	return broker.Expected{Seq: broker.Seq(seq), Set: true}
}

func parseRollup(text []byte) broker.Rollup {
	switch {
	case bytes.EqualFold(text, []byte("sub")):
		return broker.RollupSubject
	case bytes.EqualFold(text, []byte("all")):
		return broker.RollupTopic
	}
	return broker.NoRollup
}

func (s *Stream) directRollup(d *directives, o *broker.AppendOptions) error {
	if len(d.rollup) == 0 {
		return nil
	}
	if !s.Config.AllowRollup {
		return errRollup.With("rollup not permitted")
	}
	if o.Rollup = parseRollup(d.rollup); o.Rollup == broker.NoRollup {
		return errRollup.With(fmt.Sprintf("rollup value invalid: %q", strings.ToLower(string(d.rollup))))
	}
	return nil
}

// forever is the TTL of a message that outlives its stream's max_age.
const forever time.Duration = -1

// parseTTL reads "never", a duration, or a number of seconds. It returns whole seconds, and zero for none.
func parseTTL(text []byte) (ttl time.Duration, valid bool) {
	if len(text) == 0 {
		return 0, true
	}
	if bytes.EqualFold(text, []byte("never")) {
		return forever, true
	}
	if ttl, err := time.ParseDuration(string(text)); err == nil {
		return max(ttl, 0).Truncate(time.Second), ttl >= time.Second
	}
	seconds, err := strconv.ParseUint(string(text), 10, 63)
	if err != nil {
		return 0, false
	}
	return time.Duration(min(seconds, uint64(math.MaxInt64/time.Second))) * time.Second, true
}

func (s *Stream) directTTL(m *message.Message, ttl time.Duration, o *broker.AppendOptions) {
	// A watcher that can miss a delete marker would otherwise miss the message too.
	least := s.Config.DeleteMarkerTTL.Truncate(time.Second)
	if ttl > 0 && ttl < least && s.Config.MaxMsgsPerSubject != 1 {
		ttl = least
		m.Header = header.From(nil, m, header.TTL+":").AddNumber(header.TTL, uint64(ttl/time.Second)).End()
	}
	o.TTL, o.Ageless = max(ttl, 0), ttl == forever
}

// Copied returns the options for a message that was stored before, here or in another stream. Its
// headers take effect as far as this stream allows, and refuse nothing. It may give the message a new
// header block.
func (s *Stream) Copied(m *message.Message) broker.AppendOptions {
	dropStatus(m)
	var d directives
	d.read(m)
	o := broker.AppendOptions{ID: d.id}
	if s.Config.AllowRollup {
		o.Rollup = parseRollup(d.rollup)
	}
	if ttl, _ := parseTTL(d.ttl); s.Config.AllowMsgTTL {
		s.directTTL(m, ttl, &o)
	}
	if s.Config.AllowSchedules && len(d.schedule) > 0 {
		if at, _, err := d.nextFiring(time.Now()); err == nil {
			o.WakeAt = wakeTime(at)
		}
	}
	return o
}
