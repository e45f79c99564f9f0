// Package follow copies messages into the streams that mirror or source others.
//
// Invariants:
//  1. A copy and the position that it reaches are one command, which is refused unless the position
//     is where the last copy left it. So no crash or refusal repeats or skips a message.
//  2. An origin from which consuming removes messages keeps each one until its copy is synced.
package follow

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/ingest"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
	"example.com/tribus/internal/door/nats/jetstream/settings"
)

// Follower runs a link for every mirror and source. Its methods are safe for concurrent use.
type Follower struct {
	broker *broker.Broker
	// nodes is nil on a single node.
	nodes  *nodes.Nodes
	logger *slog.Logger
	domain string
	// stream returns a topic's present settings, or nil if it is gone.
	stream func(*broker.Topic) *ingest.Stream
	// changed is closed, and replaced, by Wake.
	changed atomic.Pointer[chan struct{}]

	mu      sync.Mutex // guards links and closed
	links   map[*broker.Topic][]*link
	closed  bool
	running sync.WaitGroup

	notedMu sync.Mutex
	noted   map[*broker.Topic]struct{}
}

// New returns a Follower that has no links until Start.
func New(b *broker.Broker, n *nodes.Nodes, logger *slog.Logger, domain string, stream func(*broker.Topic) *ingest.Stream) *Follower {
	f := &Follower{
		broker: b, nodes: n, logger: logger, domain: domain, stream: stream,
		links: map[*broker.Topic][]*link{}, noted: map[*broker.Topic]struct{}{},
	}
	if n != nil {
		nodes.Answer(n, letGoService, f.answerLetGo)
	}
	f.changed.Store(new(make(chan struct{})))
	return f
}

// Start resumes the links of the broker's streams.
func (f *Follower) Start() {
	for _, t := range f.broker.Topics() {
		f.Update(t)
	}
}

// RemoveUnusedKeepers lets go of what the topics that this node leads keep for links that are gone.
func (f *Follower) RemoveUnusedKeepers() {
	var keepers []*broker.Group
	for _, t := range f.broker.Topics() {
		if t.Leads() {
			keepers = append(keepers, t.Groups(groupDoor)...)
		}
	}
	// A link is older than its keeper, so after this it is known if it exists.
	if len(keepers) == 0 || f.broker.Refresh(nil) != nil {
		return
	}
	needed := map[broker.GroupName]bool{}
	for _, t := range f.broker.Topics() {
		for _, source := range settings.Origins(api.ConfigOf(t)) {
			needed[keeperName(t, source)] = true
		}
	}
	for _, g := range keepers {
		if !needed[g.Config().Name] && !g.Deleted() {
			f.report(g.Topic(), g.Delete())
		}
	}
}

// Update makes a topic's links agree with its settings, or ends them if it is deleted. When it returns,
// each origin that exists keeps what the topic has yet to copy, and the topic does so for those that copy it.
// In a cluster that holds for the links whose targets this node leads.
func (f *Follower) Update(t *broker.Topic) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.update(t)
}

func (f *Follower) update(t *broker.Topic) {
	if f.closed {
		return
	}
	var links []*link
	obsolete := slices.Clone(f.links[t])
	if s := f.stream(t); s != nil {
		for _, source := range settings.Origins(s.Config) {
			key, mirror := settings.SourceKey(source), s.Config.Mirror != nil
			if i := slices.IndexFunc(obsolete, func(l *link) bool { return l.key == key && l.mirror == mirror }); i >= 0 {
				links, obsolete = append(links, obsolete[i]), slices.Delete(obsolete, i, i+1)
			} else {
				links = append(links, newLink(f, t, source, mirror))
			}
		}
	}
	for _, l := range obsolete {
		l.stop()
		<-l.done
		f.report(t, l.release())
	}
	for _, l := range links {
		if l.stop == nil {
			f.start(l)
		}
	}
	if f.links[t] = links; len(links) == 0 {
		delete(f.links, t)
	}
	if t.Config().Retention != broker.UntilLimits {
		f.attachTo(api.StreamName(t.Name()))
	}
}

func (f *Follower) attachTo(origin string) {
	for _, links := range f.links {
		for _, l := range links {
			if l.source.Name == origin {
				l.attachNow()
			}
		}
	}
}

func (f *Follower) start(l *link) {
	l.attachNow()
	var ctx context.Context
	ctx, l.stop = context.WithCancel(context.Background())
	f.running.Go(func() {
		l.run(ctx)
		close(l.done)
		if ctx.Err() == nil {
			f.Update(l.target)
		}
	})
}

// Wake has every link look again, after a topic or a leader has changed. It never blocks.
func (f *Follower) Wake() { close(*f.changed.Swap(new(make(chan struct{})))) }

// Close stops copying. It may be called again.
func (f *Follower) Close() {
	f.mu.Lock()
	f.closed = true
	for _, links := range f.links {
		for _, l := range links {
			l.stop()
		}
	}
	f.mu.Unlock()
	f.running.Wait()
}

func (f *Follower) report(t *broker.Topic, err error) {
	// Two nodes may both delete a keeper, or both copy while the lead passes between them.
	if err != nil && !errors.Is(err, broker.ErrGroupNotFound) && !errors.Is(err, broker.ErrSourceMoved) {
		f.logger.Warn("a mirror or source cannot go on for now", "stream", api.StreamName(t.Name()), "error", err)
	}
}

func (f *Follower) linksOf(t *broker.Topic) []*link {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.links[t]
}

// Status is how far a mirror or a source has come.
type Status struct {
	Name     string        `json:"name"`
	External *api.External `json:"external,omitempty"`
	Lag      uint64        `json:"lag"`
	Seq      broker.Seq    `json:"seq,omitempty"`
	// Active is how long ago the link last worked, or -1 if it never has.
	Active        time.Duration   `json:"active"`
	Error         *api.Error      `json:"error,omitempty"`
	FilterSubject string          `json:"filter_subject,omitempty"`
	Transforms    []api.Transform `json:"subject_transforms,omitempty"`
}

// Status describes a stream's mirror, or its sources.
func (f *Follower) Status(t *broker.Topic) (mirror *Status, sources []*Status) {
	for _, l := range f.linksOf(t) {
		if l.mirror {
			return l.status(), nil
		}
		sources = append(sources, l.status())
	}
	return nil, sources
}
