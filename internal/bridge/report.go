package bridge

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// The ways in which a bridge works. The package comment describes them.
const (
	ModeMirror = "mirror"
	ModeRelay  = "relay"
)

// A Report is how far a bridge has come. Scripts rely on its JSON.
type Report struct {
	Mode string `json:"mode"`
	// Done is set once a bridge that does not follow has copied the backlog.
	Done bool `json:"done"`
	// Copied and Remaining are the sums over Topics.
	Copied    int64         `json:"copied"`
	Remaining int64         `json:"remaining"`
	Topics    []TopicReport `json:"topics"`
	Pending   []Pending     `json:"pending"`
	// Notes say what was not carried as it was.
	Notes []string `json:"notes"`
}

// A TopicReport is about one topic or stream. A relay knows only Name and Copied.
type TopicReport struct {
	Name   string `json:"name"`
	Queues int    `json:"queues"`
	// Copied counts the messages of this run.
	Copied int64 `json:"copied"`
	// Remaining counts positions, so it includes those of deleted messages.
	Remaining int64 `json:"remaining"`
	// Groups gives how many positions each has yet to pass at the destination.
	Groups map[string]int64 `json:"groups"`
}

// Pending counts messages that the source has yet to put in a queue, and that are not copied.
type Pending struct {
	Kind string `json:"kind"`
	// Where is the broker, stream or topic that holds them.
	Where string `json:"where"`
	Count int64  `json:"count"`
}

// The kinds of pending message.
const (
	PendingDelayed    = "delayed"
	PendingTimers     = "timers"
	PendingHalf       = "half"
	PendingPopRetries = "pop-retries"
	// PendingHeld is any of the first three, at a Tribus.
	PendingHeld = "held"
)

// progress gathers a Report from many goroutines.
type progress struct {
	mode string

	mu      sync.Mutex
	done    bool
	total   int64
	parts   map[part]*TopicReport
	pending []Pending
	notes   map[string]bool
}

// A part is one queue of a topic at the destination.
type part struct{ topic, queue string }

func newProgress(mode string) *progress {
	return &progress{mode: mode, parts: make(map[part]*TopicReport), notes: make(map[string]bool)}
}

func (p *progress) update(of part, change func(*TopicReport)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.parts[of]
	if r == nil {
		r = new(TopicReport)
		p.parts[of] = r
	}
	before := r.Copied
	change(r)
	p.total += r.Copied - before
}

func (p *progress) copied() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.total
}

func (p *progress) note(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notes[text] = true
}

func (p *progress) setPending(pending []Pending) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.pending = slices.DeleteFunc(pending, func(p Pending) bool { return p.Count <= 0 })
}

func (p *progress) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done = true
}

func (p *progress) report() Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	// No list is nil, so that none is null in JSON.
	r := Report{
		Mode: p.mode, Done: p.done, Copied: p.total, Topics: []TopicReport{},
		Pending: append([]Pending{}, p.pending...), Notes: append([]string{}, slices.Sorted(maps.Keys(p.notes))...),
	}
	for _, key := range slices.SortedFunc(maps.Keys(p.parts), func(a, b part) int { return cmp.Compare(a.topic, b.topic) }) {
		if len(r.Topics) == 0 || r.Topics[len(r.Topics)-1].Name != key.topic {
			r.Topics = append(r.Topics, TopicReport{Name: key.topic, Groups: make(map[string]int64)})
		}
		sum, one := &r.Topics[len(r.Topics)-1], p.parts[key]
		sum.Queues += one.Queues
		sum.Copied += one.Copied
		sum.Remaining += one.Remaining
		r.Remaining += one.Remaining
		for group, behind := range one.Groups {
			sum.Groups[group] += behind
		}
	}
	return r
}
