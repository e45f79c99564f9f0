package consumer

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"example.com/tribus/internal/broker"
)

// registry finds consumers by name and by topic.
type registry struct {
	mu      sync.RWMutex
	byKey   map[string]*consumer
	streams map[*broker.Topic]*stream
}

// stream is one topic's consumers.
type stream struct {
	// admin lets one consumer be made, changed or deleted at a time, since some rules span several.
	admin sync.Mutex
	// consumers is guarded by the registry's mutex.
	consumers map[*broker.Group]*consumer
	// expected, guarded likewise, names the consumer that this node is making.
	expected string
}

// find returns the consumer with a key, which is "<stream>.<consumer>", or nil.
func (r *registry) find(key []byte) *consumer {
	r.mu.RLock()
	c := r.byKey[string(key)]
	r.mu.RUnlock()
	if c != nil && c.group.Deleted() {
		c.kick() // It may not know yet.
		return nil
	}
	return c
}

// of returns a topic's consumers in order of name.
func (r *registry) of(t *broker.Topic) (consumers []*consumer) {
	r.mu.RLock()
	if st := r.streams[t]; st != nil {
		consumers = slices.Collect(maps.Values(st.consumers))
	}
	r.mu.RUnlock()
	consumers = slices.DeleteFunc(consumers, func(c *consumer) bool { return c.group.Deleted() })
	slices.SortFunc(consumers, func(a, b *consumer) int { return strings.Compare(a.Consumer, b.Consumer) })
	return consumers
}

func (r *registry) all() []*consumer {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.byKey))
}

// lockAdmin takes a topic's admin mutex.
func (r *registry) lockAdmin(t *broker.Topic) (unlock func()) {
	r.mu.Lock()
	st := r.ensureStream(t)
	r.mu.Unlock()
	st.admin.Lock()
	return st.admin.Unlock
}

// ensureStream needs the mutex held. It keeps nothing for a topic that is gone.
func (r *registry) ensureStream(t *broker.Topic) *stream {
	if r.streams == nil {
		r.streams, r.byKey = map[*broker.Topic]*stream{}, map[string]*consumer{}
	}
	st := r.streams[t]
	if st == nil {
		if st = (&stream{consumers: map[*broker.Group]*consumer{}}); !t.Deleted() {
			r.streams[t] = st
		}
	}
	return st
}

// add returns c, or the consumer that its group has already.
func (r *registry) add(c *consumer) *consumer {
	r.mu.Lock()
	defer r.mu.Unlock()
	st := r.ensureStream(c.group.Topic())
	if known := st.consumers[c.group]; known != nil {
		return known
	}
	if !c.group.Deleted() {
		st.consumers[c.group], r.byKey[c.key] = c, c
	}
	return c
}

// forGroup returns a group's consumer, or nil.
func (r *registry) forGroup(g *broker.Group) *consumer {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if st := r.streams[g.Topic()]; st != nil {
		return st.consumers[g]
	}
	return nil
}

// expect leaves the first turn of a topic's consumer to the caller, who holds the admin mutex, until it
// is called with no name.
func (r *registry) expect(t *broker.Topic, name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ensureStream(t).expected = name
}

func (r *registry) isExpected(c *consumer) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	st := r.streams[c.group.Topic()]
	return st != nil && st.expected == c.Consumer
}

func (r *registry) remove(c *consumer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byKey[c.key] == c {
		delete(r.byKey, c.key)
	}
	if st := r.streams[c.group.Topic()]; st != nil {
		delete(st.consumers, c.group)
	}
}

// dropStream forgets a deleted topic, and returns the consumers that it had.
func (r *registry) dropStream(t *broker.Topic) []*consumer {
	r.mu.Lock()
	defer r.mu.Unlock()
	st := r.streams[t]
	if st == nil {
		return nil
	}
	delete(r.streams, t)
	return slices.Collect(maps.Values(st.consumers))
}
