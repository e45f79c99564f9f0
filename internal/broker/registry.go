package broker

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"example.com/tribus/internal/turn"
)

// registry finds topics by name and by subject, for doors. Apply keeps it up to date.
type registry struct {
	mu     sync.RWMutex
	byName map[string]*Topic
	// capturing remembers the answers of TopicCapturing until a topic changes.
	capturing map[string]*Topic

	// naming keeps the two steps of a change to one name from crossing those of another.
	naming [64]turn.Lock
}

func (r *registry) lockName(name string) (unlock func()) {
	mu := &r.naming[hashKey([]byte(name))%uint64(len(r.naming))]
	mu.Lock()
	return mu.Unlock
}

const maxRememberedSubjects = 16_384

func (r *registry) put(t *Topic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName == nil {
		r.byName = map[string]*Topic{}
	}
	// A node can apply a topic's deletion after it has applied, in another shard, the making of the next.
	if other := r.byName[t.Name()]; other == nil || other.id <= t.id {
		r.byName[t.Name()], r.capturing = t, nil
	}
}

func (r *registry) remove(t *Topic) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byName[t.Name()] == t {
		delete(r.byName, t.Name())
		r.capturing = nil
	}
}

func (r *registry) count() int {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return len(r.byName)
}

// Topic returns the topic with a name, or nil.
func (b *Broker) Topic(name string) *Topic {
	b.registry.mu.RLock()
	defer b.registry.mu.RUnlock()
	return b.registry.byName[name]
}

// Topics returns every topic, in order of name.
func (b *Broker) Topics() []*Topic {
	b.registry.mu.RLock()
	topics := slices.Collect(maps.Values(b.registry.byName))
	b.registry.mu.RUnlock()
	slices.SortFunc(topics, func(a, b *Topic) int { return strings.Compare(a.Name(), b.Name()) })
	return topics
}

// TopicCapturing returns the topic that has a subject among its Subjects, or nil.
func (b *Broker) TopicCapturing(subject string) *Topic {
	r := &b.registry
	r.mu.RLock()
	found, remembered := r.capturing[subject]
	r.mu.RUnlock()
	if remembered {
		return found
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	text := []byte(subject)
	for _, t := range r.byName {
		if patterns := Filter(t.Config().Subjects); len(patterns) > 0 && patterns.Matches(text) {
			found = t
			break
		}
	}
	if r.capturing == nil || len(r.capturing) >= maxRememberedSubjects {
		r.capturing = map[string]*Topic{}
	}
	if len(subject) <= MaxNameBytes {
		r.capturing[strings.Clone(subject)] = found
	}
	return found
}
