package model

import (
	"maps"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
)

// maxMeters bounds the pairs of topic and group that are counted. Past it, a new pair counts only
// towards the broker's total, until another has been idle for a day.
const maxMeters = 1 << 15

const day = 24 * time.Hour

// Spans are the lengths of recent time over which deliveries are counted.
var Spans = [...]time.Duration{LastMinute: time.Minute, LastTenMinutes: 10 * time.Minute, LastHour: time.Hour, LastDay: day}

// Places in Spans.
const (
	LastMinute = iota
	LastTenMinutes
	LastHour
	LastDay
)

// Traffic is what was delivered in about one of the Spans.
type Traffic struct {
	Messages  int64
	PerSecond float64
}

const slotsPerSpan = 6

// meter counts in slots that are reused as time passes, so an idle one needs no upkeep.
type meter struct {
	slots [len(Spans)][slotsPerSpan + 1]struct{ number, messages int64 }
	last  time.Time
	// pulled has the offset after each queue's last pull.
	pulled map[broker.Queue]int64
}

func (m *meter) add(now time.Time, messages int) {
	m.last = now
	for i, span := range Spans {
		number := now.UnixNano() / int64(span/slotsPerSpan)
		slot := &m.slots[i][number%int64(len(m.slots[i]))]
		if slot.number != number {
			slot.number, slot.messages = number, 0
		}
		slot.messages += int64(messages)
	}
}

// read covers each whole span and the part of a slot that has passed since.
func (m *meter) read(now time.Time) (traffic [len(Spans)]Traffic) {
	for i, span := range Spans {
		width := int64(span / slotsPerSpan)
		oldest := now.UnixNano()/width - slotsPerSpan
		for _, slot := range m.slots[i] {
			if slot.number >= oldest {
				traffic[i].Messages += slot.messages
			}
		}
		traffic[i].PerSecond = float64(traffic[i].Messages) / now.Sub(time.Unix(0, oldest*width)).Seconds()
	}
	return traffic
}

// meters count what RocketMQ's consumers were given since the broker started.
type meters struct {
	mu     sync.Mutex
	pairs  map[meterKey]*meter
	swept  time.Time
	all    meter
	totals Totals
	// dayEnds is the local midnight at which totals.Now next becomes totals.Today.
	dayEnds time.Time
}

type meterKey struct {
	topic *broker.Topic
	group string
}

// Totals are a running count, as it stood at the start of two local days and as it stands.
type Totals struct{ Yesterday, Today, Now int64 }

// Midnight returns the start of the local day that is some days after that of t.
func Midnight(t time.Time, days int) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day()+days, 0, 0, 0, 0, t.Location())
}

func (ms *meters) turnDays(now time.Time) {
	if now.Before(ms.dayEnds) {
		return
	}
	if ms.totals.Yesterday = ms.totals.Today; ms.dayEnds.Before(Midnight(now, 0)) {
		ms.totals.Yesterday = ms.totals.Now
	}
	ms.totals.Today, ms.dayEnds = ms.totals.Now, Midnight(now, 1)
}

// count returns the pair's meter, or nil if there is no room for one. The caller holds mu.
func (ms *meters) count(key meterKey, messages int) *meter {
	now := time.Now()
	ms.turnDays(now)
	ms.totals.Now += int64(messages)
	ms.all.add(now, messages)
	m := ms.pairs[key]
	if m == nil {
		if now.Sub(ms.swept) > time.Minute {
			ms.swept = now
			maps.DeleteFunc(ms.pairs, func(key meterKey, m *meter) bool { return key.topic.Deleted() || now.Sub(m.last) > day })
		}
		if len(ms.pairs) >= maxMeters {
			return nil
		}
		m = &meter{pulled: map[broker.Queue]int64{}}
		ms.pairs[key] = m
	}
	m.add(now, messages)
	return m
}

// CountPull notes that a pull gave a group some messages, and that it will go on from next.
func (m *Model) CountPull(t *broker.Topic, group string, q broker.Queue, next int64, messages int) {
	m.meters.mu.Lock()
	defer m.meters.mu.Unlock()
	if meter := m.meters.count(meterKey{t, group}, messages); meter != nil {
		meter.pulled[q] = next
	}
}

// CountPop notes that a pop gave a group some messages.
func (m *Model) CountPop(t *broker.Topic, group string, messages int) {
	m.meters.mu.Lock()
	defer m.meters.mu.Unlock()
	m.meters.count(meterKey{t, group}, messages)
}

// Delivered returns what a group was given from a topic in each of the Spans, and the offset after the
// last pull of each queue that it has pulled.
func (m *Model) Delivered(t *Topic, group string) (traffic [len(Spans)]Traffic, pulled map[broker.Queue]int64) {
	m.meters.mu.Lock()
	defer m.meters.mu.Unlock()
	if meter := m.meters.pairs[meterKey{t.Stored, group}]; meter != nil {
		return meter.read(time.Now()), maps.Clone(meter.pulled)
	}
	return traffic, nil
}

// DeliveredInAll returns what all groups were given.
func (m *Model) DeliveredInAll() ([len(Spans)]Traffic, Totals) {
	m.meters.mu.Lock()
	defer m.meters.mu.Unlock()
	now := time.Now()
	m.meters.turnDays(now)
	return m.meters.all.read(now), m.meters.totals
}
