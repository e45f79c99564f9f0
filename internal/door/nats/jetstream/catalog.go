package jetstream

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/ingest"
	"example.com/tribus/internal/router"
)

// catalog keeps each visible topic's settings ready for use, and its subjects subscribed.
type catalog struct {
	broker *broker.Broker
	router *router.Router
	intake *ingest.Intake
	domain string
	// generation rises whenever a topic changes.
	generation atomic.Uint64

	mu      sync.RWMutex // guards the rest, and each entry's stops
	entries map[*broker.Topic]*entry
	byName  map[string]*entry
	stopped bool
}

type entry struct {
	stream atomic.Pointer[ingest.Stream]
	// stops ends each subscription.
	stops map[capture]func()
	// listed is whether the topic is a stream in its own right, and not just readable as one.
	listed bool
	// shadowed is twice the generation at which it was worked out, plus one if a stream captures the
	// topic's name.
	shadowed atomic.Uint64
}

// capture is a subscription. A passive one is that of a topic which stores its own name.
type capture struct {
	pattern string
	passive bool
}

func newCatalog(b *broker.Broker, r *router.Router, intake *ingest.Intake, domain string) *catalog {
	return &catalog{broker: b, router: r, intake: intake, domain: domain, entries: map[*broker.Topic]*entry{}, byName: map[string]*entry{}}
}

// update follows a topic's present settings. It never waits for the broker.
func (c *catalog) update(t *broker.Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.generation.Add(1)
	e, config, name := c.entries[t], t.Config(), api.StreamName(t.Name())
	if t.Deleted() || config.Origin == broker.Internal {
		if e != nil {
			c.subscribe(e, nil)
			delete(c.entries, t)
		}
		if c.byName[name] == e {
			delete(c.byName, name)
		}
		return
	}
	if e == nil {
		e = &entry{stops: map[capture]func(){}}
		c.entries[t], c.byName[name] = e, e
	}
	e.stream.Store(ingest.NewStream(t, c.domain))
	e.listed = api.Declared(config) || len(config.Subjects) > 0

	wanted := map[capture]bool{}
	for _, pattern := range config.Subjects {
		wanted[capture{pattern: pattern}] = true
	}
	if api.StoresOwnName(config) {
		wanted[capture{config.Name, true}] = true
	}
	c.subscribe(e, wanted)
}

// subscribe ends subscriptions before it starts others, so that no message is stored twice.
func (c *catalog) subscribe(e *entry, wanted map[capture]bool) {
	for old, stop := range e.stops {
		if !wanted[old] {
			stop()
			delete(e.stops, old)
		}
	}
	for want := range wanted {
		if e.stops[want] == nil && !c.stopped {
			// The broker has checked the pattern.
			if stop, err := c.router.Handle(want.pattern, c.handler(e, want)); err == nil {
				e.stops[want] = stop
			}
		}
	}
}

func (c *catalog) handler(e *entry, of capture) router.Handler {
	if of.passive {
		return func(p *router.Publisher, m *router.Message) bool {
			if len(m.Reply) == 0 && !c.shadowed(e, of.pattern) {
				c.intake.Overhear(p, e.stream.Load().Topic, m)
			}
			return false
		}
	}
	return func(p *router.Publisher, m *router.Message) bool {
		c.intake.Publish(p, e.stream.Load(), m)
		return true
	}
}

// publishForwarded takes a publish that another node has captured.
func (c *catalog) publishForwarded(p *router.Publisher, m *router.Message) bool {
	s := c.stream(c.broker.TopicCapturing(string(m.Subject)))
	if s != nil {
		c.intake.Publish(p, s, m)
	}
	return s != nil
}

// shadowed reports whether a stream captures the name of an entry's topic.
func (c *catalog) shadowed(e *entry, name string) bool {
	known, generation := e.shadowed.Load(), c.generation.Load()
	if known/2 != generation {
		if known = 2 * generation; c.broker.TopicCapturing(name) != nil {
			known++
		}
		e.shadowed.Store(known)
	}
	return known%2 == 1
}

func (c *catalog) stopCapturing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	for _, e := range c.entries {
		c.subscribe(e, nil)
	}
}

// stream returns a topic's settings, or nil if it is deleted or internal.
func (c *catalog) stream(t *broker.Topic) *ingest.Stream {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if e := c.entries[t]; e != nil {
		return e.stream.Load()
	}
	return nil
}

// find returns the stream with a name, listed or not, or nil.
func (c *catalog) find(name string) *ingest.Stream {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if e := c.byName[name]; e != nil {
		return e.stream.Load()
	}
	return nil
}

// findDirect returns the topic that answers direct gets for a name: that stream, or else a mirror of it.
func (c *catalog) findDirect(name []byte) (*broker.Topic, string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if e := c.byName[string(name)]; e != nil {
		if s := e.stream.Load(); s.Config.AllowDirect {
			return s.Topic, s.Config.Name
		}
	}
	for _, e := range c.entries {
		if s := e.stream.Load(); s.Config.MirrorDirect && c.mirrors(s.Config, string(name)) {
			return s.Topic, s.Config.Name
		}
	}
	return nil, ""
}

// mirrorsOf returns the names of a stream's mirrors, in order.
func (c *catalog) mirrorsOf(name string) (mirrors []string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, e := range c.entries {
		if config := e.stream.Load().Config; c.mirrors(config, name) {
			mirrors = append(mirrors, config.Name)
		}
	}
	slices.Sort(mirrors)
	return mirrors
}

func (c *catalog) mirrors(config *api.StreamConfig, origin string) bool {
	return config.Mirror != nil && config.Mirror.Name == origin && config.Mirror.In(c.domain)
}

// listed returns the streams that JetStream clients made, in order of name.
func (c *catalog) listed() []*ingest.Stream {
	var streams []*ingest.Stream
	c.mu.RLock()
	for _, e := range c.entries {
		if e.listed {
			streams = append(streams, e.stream.Load())
		}
	}
	c.mu.RUnlock()
	slices.SortFunc(streams, func(a, b *ingest.Stream) int { return strings.Compare(a.Config.Name, b.Config.Name) })
	return streams
}
