package nameserver

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Bounds on what brokers may register. A registration that would pass one is refused.
const (
	maxBrokerNames     = 1 << 10
	maxReplicasPerName = 1 << 5
	maxRouteBytes      = 256 << 20
)

// fleet is the brokers that have registered.
type fleet struct {
	logger *slog.Logger

	mu     sync.RWMutex
	byName map[string]*replicaSet
	bytes  int
}

// replicaSet is a master and its slaves, which share a broker name. It has at least one of them.
type replicaSet struct {
	// brokerData lacks its Addresses.
	brokerData
	replicas map[int64]*replica
	topics   map[string]queueData
	wiped    bool
}

// replica is one broker process.
type replica struct {
	address, haAddress string
	version            remoting.DataVersion
	// session is the connection on which it registered. It leaves with that, or after a lifetime of silence.
	session  *session
	lifetime time.Duration
	expiry   *time.Timer
}

// registration is what a broker says of itself.
type registration struct {
	brokerData
	id int64
	replica
	table remoting.TopicTable
	// complete means that the broker has no other topics. Upstream's brokers do not say.
	complete bool
}

func errNoSuchBroker(name string) error {
	return model.Refuse(remoting.SystemError, "no broker named %.255q is registered", name)
}

func (set *replicaSet) data() brokerData {
	data := set.brokerData
	data.Addresses = make(map[int64]string, len(set.replicas))
	for id, r := range set.replicas {
		data.Addresses[id] = r.address
	}
	return data
}

// routeBytes is roughly what keeping a topic's queues costs.
func routeBytes(topic string, q queueData) int {
	const overhead = 128
	return overhead + len(topic) + len(q.mapping)
}

// register returns the master of the broker's name, if there is one.
func (f *fleet) register(reg *registration) (master replica, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	set := f.byName[reg.Name]
	if set == nil {
		set = &replicaSet{replicas: map[int64]*replica{}, topics: map[string]queueData{}}
	}
	if err := f.admit(set, reg); err != nil {
		return master, err
	}
	f.byName[reg.Name], set.brokerData = set, reg.brokerData

	if old := set.replicas[reg.id]; old == nil || old.address != reg.address {
		f.logger.Info("a broker registered", "cluster", reg.Cluster, "broker", reg.Name, "id", reg.id, "address", reg.address)
	}
	for id, old := range set.replicas {
		// A slave that becomes the master keeps its address.
		if id == reg.id || old.address == reg.address {
			old.expiry.Stop()
			delete(set.replicas, id)
		}
	}
	r := new(reg.replica)
	r.expiry = time.AfterFunc(r.lifetime, func() { f.drop("it has been silent", func(_ *replicaSet, other *replica) bool { return other == r }) })
	set.replicas[reg.id] = r

	if reg.id == slices.Min(slices.Collect(maps.Keys(set.replicas))) {
		f.adoptTopics(set, reg)
	}
	if m := set.replicas[masterID]; m != nil {
		master = *m
	}
	return master, nil
}

func (f *fleet) admit(set *replicaSet, reg *registration) error {
	growth := 0
	for topic := range reg.table.Topics {
		growth += routeBytes(topic, queueData{mapping: reg.table.Mappings[topic]})
		if old, found := set.topics[topic]; found {
			growth -= routeBytes(topic, old)
		}
	}
	switch old := set.replicas[reg.id]; {
	case old != nil && old.address != reg.address && old.version.StateVersion > reg.version.StateVersion:
		return model.Refuse(remoting.SystemError, "a later election gave id %d of %s to %s", reg.id, reg.Name, old.address)
	case old == nil && len(reg.table.Topics) == 1 && !reg.complete:
		// The broker would go on to believe that all its topics are known here.
		return model.Refuse(remoting.SystemError, "the broker %s must register all its topics before it registers one", reg.Name)
	case len(set.replicas) == 0 && len(f.byName) >= maxBrokerNames, old == nil && len(set.replicas) >= maxReplicasPerName:
		return model.Refuse(remoting.SystemError, "a NameServer takes %d broker names, with %d brokers each", maxBrokerNames, maxReplicasPerName)
	case f.bytes+growth > maxRouteBytes:
		return errNoRoomForRoutes
	}
	return nil
}

var errNoRoomForRoutes = model.Refuse(remoting.SystemError, "a NameServer keeps at most %d MiB of routes", maxRouteBytes>>20)

func (f *fleet) adoptTopics(set *replicaSet, reg *registration) {
	for topic := range set.topics {
		if _, listed := reg.table.Topics[topic]; reg.complete && !listed {
			f.forget(set, topic)
		}
	}
	for topic, config := range reg.table.Topics {
		q := queuesOf(set.Name, config)
		q.mapping = reg.table.Mappings[topic]
		f.remember(set, topic, q)
	}
}

func (f *fleet) remember(set *replicaSet, topic string, q queueData) {
	f.forget(set, topic)
	set.topics[topic] = q
	f.bytes += routeBytes(topic, q)
}

func (f *fleet) forget(set *replicaSet, topic string) {
	if q, found := set.topics[topic]; found {
		f.bytes -= routeBytes(topic, q)
		delete(set.topics, topic)
	}
}

// registerTopic adds one topic to brokers that have registered.
func (f *fleet) registerTopic(topic string, queues []queueData) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, q := range queues {
		set := f.byName[q.BrokerName]
		switch {
		case set == nil:
			return errNoSuchBroker(q.BrokerName)
		case f.bytes+routeBytes(topic, q) > maxRouteBytes:
			return errNoRoomForRoutes
		}
		q.mapping = set.topics[topic].mapping
		f.remember(set, topic, q)
	}
	return nil
}

// renew starts a broker's lifetime again, and returns the version that it last registered.
func (f *fleet) renew(brokerName, address string) (version remoting.DataVersion, found bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if set := f.byName[brokerName]; set != nil {
		for _, r := range set.replicas {
			if r.address == address {
				r.expiry.Reset(r.lifetime)
				return r.version, true
			}
		}
	}
	return version, false
}

// drop removes the brokers that gone selects, and the routes of any name that is left without one.
func (f *fleet) drop(why string, gone func(*replicaSet, *replica) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for name, set := range f.byName {
		for id, r := range set.replicas {
			if gone(set, r) {
				r.expiry.Stop()
				delete(set.replicas, id)
				f.logger.Info("a broker left the routes", "broker", name, "id", id, "address", r.address, "reason", why)
			}
		}
		if len(set.replicas) == 0 {
			for topic := range set.topics {
				f.forget(set, topic)
			}
			delete(f.byName, name)
		}
	}
}

// deleteTopic removes a topic from the brokers of a cluster, or from all if that is empty.
func (f *fleet) deleteTopic(topic, cluster string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, set := range f.byName {
		if cluster == "" || cluster == set.Cluster {
			f.forget(set, topic)
		}
	}
}

func (f *fleet) setWiped(brokerName string, wiped bool) (found bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	set := f.byName[brokerName]
	if set != nil {
		set.wiped = wiped
	}
	return set != nil
}

func (f *fleet) holdings(topic string) (holdings []holding) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, set := range f.byName {
		if q, found := set.topics[topic]; found {
			// A slave that acts for its master takes no messages.
			holdings = append(holdings, holding{set.data(), q, set.wiped || set.ActingMaster && set.replicas[masterID] == nil})
		}
	}
	return holdings
}

func (f *fleet) brokers() (brokers []brokerData) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	for _, set := range f.byName {
		brokers = append(brokers, set.data())
	}
	return brokers
}

func (f *fleet) topics(brokerName string) []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if set := f.byName[brokerName]; set != nil {
		return slices.Collect(maps.Keys(set.topics))
	}
	return nil
}
