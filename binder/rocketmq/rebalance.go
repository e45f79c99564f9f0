package rocketmq

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"example.com/tribus/internal/rocketmqclient"
)

// refreshInterval is the age at which routes and heartbeats are renewed, if nothing calls for it sooner.
const refreshInterval = 10 * time.Second

// A balance is what a member remembers from one rebalance to the next.
type balance struct {
	routes map[string]rocketmqclient.Route // by topic
	// refreshed is zero after a failure.
	refreshed time.Time
	// joined has the brokers that have had a heartbeat since then.
	joined map[string]bool
	// members is the group as it was last listed.
	members []string
}

// A claim is a queue that falls to this member. Its subscription is nil for the retry topic.
type claim struct {
	rocketmqclient.Queue
	subscription *subscription
}

func (m *member) rebalance(ctx context.Context) (err error) {
	b := &m.balance
	subscriptions, changed := m.byTopic()
	if len(subscriptions) == 0 {
		return nil
	}
	subscriptions[m.retryTopic] = []*subscription{nil}
	stale := !b.refreshed.After(changed) || time.Since(b.refreshed) > refreshInterval
	if stale {
		b.refreshed, b.joined = time.Now(), make(map[string]bool)
	}
	defer func() {
		if err != nil {
			b.refreshed = time.Time{}
		}
	}()

	// One server that is away must not stop the work at the others.
	routeErr := m.findRoutes(ctx, subscriptions, stale)
	members, joinErr := m.listMembers(ctx, subscriptions)
	if !slices.Contains(members, m.ClientID) {
		// No broker has the topics yet, or the one that was asked has restarted.
		b.refreshed = time.Time{}
		return errors.Join(routeErr, joinErr, m.lockAndFeed(ctx, nil, false))
	}
	claims := make(map[rocketmqclient.QueueID]claim)
	for topic, local := range subscriptions {
		for i, q := range share(b.routes[topic].Queues, slices.Index(members, m.ClientID), len(members)) {
			claims[q.QueueID] = claim{q, local[i%len(local)]}
		}
	}
	for _, f := range m.openFeeds() {
		if claims[f.QueueID] != f.claim {
			f.stop()
		}
	}
	departed := slices.DeleteFunc(b.members, func(id string) bool { return slices.Contains(members, id) })
	b.members = members
	return errors.Join(routeErr, joinErr, m.unlockFor(ctx, departed, claims), m.lockAndFeed(ctx, claims, len(members) == 1))
}

// share is RocketMQ's default allocation, which every member of a group must agree on.
func share(queues []rocketmqclient.Queue, place, members int) []rocketmqclient.Queue {
	each, spare := len(queues)/members, len(queues)%members
	return queues[place*each+min(place, spare) : (place+1)*each+min(place+1, spare)]
}

// findRoutes keeps a route that the NameServers have lost, as they do when they restart.
func (m *member) findRoutes(ctx context.Context, subscriptions map[string][]*subscription, stale bool) (err error) {
	routes := make(map[string]rocketmqclient.Route)
	for topic := range subscriptions {
		routes[topic] = m.balance.routes[topic]
		if err == nil && (stale || len(routes[topic].Brokers) == 0) {
			var route rocketmqclient.Route
			if route, err = m.client.Route(ctx, topic); len(route.Brokers) > 0 {
				routes[topic] = route
			}
		}
	}
	m.balance.routes = routes
	return err
}

// listMembers joins the group at each broker of its topics, and asks the first that answers.
func (m *member) listMembers(ctx context.Context, subscriptions map[string][]*subscription) (members []string, err error) {
	var beat []rocketmqclient.Subscription
	var brokers []string
	for topic, local := range subscriptions {
		s := local[len(local)-1]
		if s == nil {
			s = &subscription{topic: topic, filter: rocketmqclient.Everything}
		}
		beat, brokers = append(beat, s.heartbeat()), append(brokers, m.balance.routes[topic].Brokers...)
	}
	slices.Sort(brokers)
	for _, address := range slices.Compact(brokers) {
		var failure error
		if !m.balance.joined[address] {
			failure = m.client.JoinConsumers(ctx, address, m.Member, beat)
			m.balance.joined[address] = failure == nil
		}
		if failure == nil && members == nil {
			members, failure = m.client.Consumers(ctx, address, m.Group)
		}
		err = errors.Join(err, failure)
	}
	return members, err
}

func (c claim) ordered() bool { return c.subscription != nil && c.subscription.ordered }

// unlockFor gives up the locks of members that have died, which the broker would keep for
// a minute. An ordered queue waits that out, in case its owner is only cut off.
func (m *member) unlockFor(ctx context.Context, departed []string, claims map[rocketmqclient.QueueID]claim) (err error) {
	for _, id := range departed {
		for _, c := range claims {
			if !c.ordered() && err == nil {
				err = m.client.Unlock(ctx, c.Queue, rocketmqclient.Member{ClientID: id, Group: m.Group})
			}
		}
	}
	return err
}

// lockAndFeed renews the locks of running feeds, and starts one for each claim that it
// can lock. For a member that is alone, any other holder of a lock is dead.
func (m *member) lockAndFeed(ctx context.Context, claims map[rocketmqclient.QueueID]claim, alone bool) (err error) {
	byBroker := make(map[string]map[rocketmqclient.QueueID]claim)
	add := func(c claim) {
		if byBroker[c.Address] == nil {
			byBroker[c.Address] = make(map[rocketmqclient.QueueID]claim)
		}
		byBroker[c.Address][c.QueueID] = c
	}
	for _, c := range claims {
		add(c)
	}
	for _, f := range m.openFeeds() {
		add(f.claim)
	}
	for address, wanted := range byBroker {
		err = errors.Join(err, m.lockAt(ctx, address, wanted, claims, alone))
	}
	return err
}

func (m *member) lockAt(ctx context.Context, address string, wanted, claims map[rocketmqclient.QueueID]claim, alone bool) error {
	// An unlock that came between would be undone, and its queue held for a minute by nobody.
	m.locking.Lock()
	defer m.locking.Unlock()
	m.mu.Lock()
	maps.DeleteFunc(wanted, func(id rocketmqclient.QueueID, c claim) bool {
		return m.feeds[id] == nil && (claims[id] != c || c.subscription != nil && c.subscription.taking.Err() != nil)
	})
	m.mu.Unlock()
	if len(wanted) == 0 {
		return nil
	}
	asked := time.Now()
	// An answer is awaited even by a member that is leaving, so that it unlocks what it was given.
	locked, err := m.client.Lock(context.WithoutCancel(ctx), address, m.Member, slices.Collect(maps.Keys(wanted)))
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, c := range wanted {
		f, held := m.feeds[id], slices.Contains(locked, id)
		if f == nil && (held || alone && !c.ordered()) {
			f = startFeed(m, c, asked)
			m.feeds[id] = f
		}
		if f != nil && held {
			f.locked.Store(&asked)
		} else if f != nil && c.ordered() {
			f.stop()
		}
	}
	return nil
}

// giveUp unlocks a feed's queue, so that its next owner can start.
func (m *member) giveUp(ctx context.Context, f *feed) error {
	m.locking.Lock()
	defer m.locking.Unlock()
	m.mu.Lock()
	delete(m.feeds, f.QueueID)
	m.mu.Unlock()
	return m.client.Unlock(ctx, f.Queue, m.Member)
}
