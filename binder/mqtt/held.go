package mqtt

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"golang.org/x/sync/semaphore"

	"example.com/tribus/binder/internal/fields"
	"example.com/tribus/binder/internal/running"
)

const (
	// maxHeldBytes bounds a session's unfinished messages, of which each counts for
	// at least minWeight. Once it is reached, nothing more is read from the broker.
	maxHeldBytes = 64 << 20
	minWeight    = 1 << 10
	// orphanPatience is how long a consumer has to appear before its absence is logged.
	orphanPatience = time.Minute
	// maxUnread keeps a topic that nobody reads from filling a session's room with
	// messages at QoS 0, which the broker does not limit and was free to drop itself.
	maxUnread = 1024
)

// A parcel is a message that has not been acknowledged.
type parcel struct {
	topic, id string
	body      []byte
	retained  bool
	arrived   time.Time

	// These are guarded by held's mu.
	latest     paho.Message // its last transmission, the only one that can be acknowledged
	unfinished int          // jobs
}

func (p *parcel) weight() int64 { return min(int64(minWeight+len(p.topic)+len(p.body)), maxHeldBytes) }

// A job is a parcel on its way to one filter's consumers.
type job struct {
	*parcel
	failures int
}

// An inbox has the jobs of one filter that are ready. It outlives its consumers, as
// the subscription does.
type inbox struct {
	open  context.Context // ends with the subscription or the session
	end   context.CancelFunc
	ready running.Signal // raised whenever there is a job

	// These are guarded by held's mu.
	consumers int
	jobs      []job
	discarded bool
}

// held sorts a session's messages by filter, and keeps them until they are finished.
// It outlives connections, so that losing one resets no count and no backoff.
type held struct {
	open   context.Context // the session
	logger *slog.Logger
	room   *semaphore.Weighted

	mu       sync.Mutex
	byPacket map[uint16]*parcel
	inboxes  map[string]*inbox // by filter
	// orphans match no filter. A broker sends a session's backlog as soon as it
	// connects, which is before any consumer is bound.
	orphans []*parcel
	warning *time.Timer
}

func newHeld(open context.Context, logger *slog.Logger) *held {
	return &held{
		open: open, logger: logger, room: semaphore.NewWeighted(maxHeldBytes),
		byPacket: make(map[uint16]*parcel), inboxes: make(map[string]*inbox),
	}
}

// receive waits for room, unless the session is closed first.
func (h *held) receive(m paho.Message) {
	if m.Duplicate() && h.refresh(m) {
		return
	}
	p := &parcel{topic: m.Topic(), id: fields.MakeID("", m.Payload()), body: m.Payload(), retained: m.Retained(), arrived: time.Now(), latest: m}
	if h.room.Acquire(h.open, p.weight()) != nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if m.Qos() > 0 {
		h.byPacket[m.MessageID()] = p
	}
	for filter, in := range h.inboxes {
		if m.Qos() > 0 || in.consumers > 0 || len(in.jobs) < maxUnread {
			in.offer(filter, p)
		}
	}
	switch {
	case p.unfinished > 0:
	case m.Qos() == 0 && len(h.orphans) >= maxUnread:
		h.room.Release(p.weight())
	default:
		h.orphans = append(h.orphans, p)
		if h.warning == nil {
			h.warning = time.AfterFunc(orphanPatience, h.warnOfOrphans)
		}
	}
}

func (h *held) warnOfOrphans() {
	h.mu.Lock()
	orphans := slices.Clone(h.orphans)
	h.warning = nil
	h.mu.Unlock()
	if len(orphans) > 0 && h.open.Err() == nil {
		h.logger.Warn("the session has messages for a topic with no consumer, and they hold up the rest; subscribe to it once with unsubscribeOnClose",
			"topic", orphans[0].topic, "messages", len(orphans))
	}
}

// refresh reports whether m is one that is held, sent again over a new connection.
func (h *held) refresh(m paho.Message) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.byPacket[m.MessageID()]
	if p == nil || p.topic != m.Topic() || !bytes.Equal(p.body, m.Payload()) {
		return false
	}
	p.latest = m
	return true
}

func (in *inbox) offer(filter string, p *parcel) bool {
	if !matches(filter, p.topic) {
		return false
	}
	p.unfinished++
	in.jobs = append(in.jobs, job{parcel: p})
	in.signal()
	return true
}

func (in *inbox) signal() {
	if len(in.jobs) > 0 {
		in.ready.Raise()
	}
}

// join adds a consumer of filter.
func (h *held) join(filter string) *inbox {
	h.mu.Lock()
	defer h.mu.Unlock()
	in := h.inboxes[filter]
	if in == nil {
		in = &inbox{ready: running.NewSignal()}
		in.open, in.end = context.WithCancel(h.open)
		h.inboxes[filter] = in
		h.orphans = slices.DeleteFunc(h.orphans, func(p *parcel) bool { return in.offer(filter, p) })
	}
	in.consumers++
	return in
}

// leave reports whether the consumer was its filter's last.
func (h *held) leave(in *inbox) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	in.consumers--
	return in.consumers == 0
}

// discard acknowledges the messages of a filter, unless it has a consumer again.
func (h *held) discard(filter string) {
	var jobs []job
	h.mu.Lock()
	if in := h.inboxes[filter]; in != nil && in.consumers == 0 {
		delete(h.inboxes, filter)
		jobs, in.discarded = in.jobs, true
		in.end()
	}
	h.mu.Unlock()
	for _, j := range jobs {
		h.finish(j.parcel)
	}
}

// filters returns those that have consumers.
func (h *held) filters() (filters []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for filter, in := range h.inboxes {
		if in.consumers > 0 {
			filters = append(filters, filter)
		}
	}
	return filters
}

// take waits for a job, and reports false if taking ends first.
func (h *held) take(taking context.Context, in *inbox) (job, bool) {
	for taking.Err() == nil {
		h.mu.Lock()
		if len(in.jobs) > 0 {
			j := in.jobs[0]
			in.jobs[0], in.jobs = job{}, in.jobs[1:]
			in.signal()
			h.mu.Unlock()
			return j, true
		}
		h.mu.Unlock()
		select {
		case <-in.ready:
		case <-taking.Done():
		}
	}
	// The signal may have been meant for another consumer.
	h.mu.Lock()
	defer h.mu.Unlock()
	in.signal()
	return job{}, false
}

// putBack makes a job ready again.
func (h *held) putBack(in *inbox, j job) {
	h.mu.Lock()
	discarded := in.discarded
	if !discarded {
		in.jobs = append(in.jobs, j)
		in.signal()
	}
	h.mu.Unlock()
	if discarded {
		h.finish(j.parcel)
	}
}

// finish acknowledges a parcel once its last job is done. If its connection has gone,
// that does nothing, and the broker sends it again.
func (h *held) finish(p *parcel) {
	h.mu.Lock()
	p.unfinished--
	last, m := p.unfinished == 0, p.latest
	if last && h.byPacket[m.MessageID()] == p {
		delete(h.byPacket, m.MessageID())
	}
	h.mu.Unlock()
	if last {
		h.room.Release(p.weight())
		m.Ack()
	}
}
