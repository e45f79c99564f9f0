package stan

import (
	"encoding/json"
	"sync"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/subject"
)

// roster is the registrations that a node has looked up while it does not lead. It forgets them all
// when the registry changes, so it never holds more than that does.
type roster struct {
	registry registry

	mu            sync.RWMutex
	version       registryVersion
	clients       map[string]*clientRecord
	subscriptions map[string]*listing
}

// registryVersion differs after any addition or removal.
type registryVersion struct {
	last    broker.Seq
	records uint64
}

// listing is a subscription and its group.
type listing struct {
	*subscriptionRecord
	group *broker.Group
}

// rosterFor returns the roster, which it brings up to date once in each of a connection's reads.
func (s *Server) rosterFor(last *recent) *roster {
	if !last.rosterChecked {
		last.rosterChecked = true
		s.roster.update()
	}
	return &s.roster
}

func (r *roster) update() {
	var version registryVersion
	if topic := r.registry.topic(); topic != nil {
		state := topic.State()
		version = registryVersion{state.Last, state.Messages}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if version != r.version || r.clients == nil {
		r.version, r.clients, r.subscriptions = version, map[string]*clientRecord{}, map[string]*listing{}
	}
}

// client returns the holder of an id, or nil.
func (r *roster) client(id []byte) *clientRecord {
	return remember(r, &r.clients, id, func() *clientRecord { return r.read(clientPrefix + string(id)).Client })
}

// subscription returns the one that has an ack inbox, or nil.
func (r *roster) subscription(ackInbox []byte) *listing {
	return remember(r, &r.subscriptions, ackInbox, func() *listing {
		rec := r.read(subscriptionPrefix + string(ackInbox)).Subscription
		if rec == nil {
			return nil
		}
		if topic := r.registry.broker.Topic(TopicPrefix + rec.Channel); topic != nil {
			if group := topic.Group(broker.GroupName{Door: groupDoor, Name: rec.Group}); group != nil {
				return &listing{rec, group}
			}
		}
		return nil
	})
}

// remember looks in one of r's maps, and otherwise keeps there what find finds.
func remember[T any](r *roster, known *map[string]*T, key []byte, find func() *T) *T {
	r.mu.RLock()
	found := (*known)[string(key)]
	r.mu.RUnlock()
	if found != nil {
		return found
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if found = find(); found != nil {
		(*known)[string(key)] = found
	}
	return found
}

// read returns an empty record if there is none that can be read.
func (r *roster) read(subj string) (rec record) {
	if topic := r.registry.topic(); topic != nil && subject.IsLiteral(subj) {
		_ = topic.GetLast(broker.Filter{subj}, func(m *broker.Record) { _ = json.Unmarshal(m.Body, &rec) })
	}
	return rec
}
