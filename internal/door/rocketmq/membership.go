package rocketmq

import (
	"slices"
	"sync"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	maxMembers         = 1 << 16 // and so also the most groups
	maxMembersPerGroup = 1 << 10
	maxGroupsPerConn   = 1 << 10
	// maxSubscriptionBytes bounds the heartbeat text that all members keep.
	maxSubscriptionBytes        = 64 << 20
	maxSubscriptionBytesPerConn = 4 << 20
)

// A peer is a connection, as membership sees it.
type peer interface {
	// notifyGroupChanged must not block.
	notifyGroupChanged(group string)
}

// member is one connection's place in one consumer group. Its filters are its
// own, so no member loses messages to another's.
type member struct {
	group, clientID string
	subscriptions   map[string]subscription // by topic
	bytes           int                     // its share of maxSubscriptionBytes
	expiry          *time.Timer
}

type subscription struct {
	filter  tagFilter
	version int64
	err     error // why the filter cannot be served
}

// membership knows which connections are in which consumer groups. Clients
// divide the queues among themselves, from the list of members.
type membership struct {
	lifetime time.Duration

	mu          sync.RWMutex
	byGroup     map[string]map[peer]*member
	byPeer      map[peer]map[string]*member
	count       int
	bytes       int
	bytesByPeer map[peer]int
	changed     []string // groups to notify when mu is released
}

func newMembership(lifetime time.Duration) *membership {
	return &membership{
		lifetime:    lifetime,
		byGroup:     make(map[string]map[peer]*member),
		byPeer:      make(map[peer]map[string]*member),
		bytesByPeer: make(map[peer]int),
	}
}

// renew records a heartbeat. It lists every group of its client, so the client
// leaves the others: that is the only sign that one of the Go client's
// consumers has stopped.
func (ms *membership) renew(p peer, clientID string, members map[string]*member) (err error) {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	for group, old := range ms.byPeer[p] {
		if old.clientID == clientID && members[group] == nil {
			ms.drop(p, old)
		}
	}
	for group, m := range members {
		old := ms.byPeer[p][group]
		if old != nil {
			ms.remove(p, old)
		}
		addErr := ms.add(p, m)
		if addErr != nil {
			err = addErr
		}
		if joined := addErr == nil; joined != (old != nil) || joined && !m.sameShareAs(old) {
			ms.changed = append(ms.changed, group)
		}
	}
	return err
}

// sameShareAs reports whether a rebalance would treat both members alike.
func (m *member) sameShareAs(other *member) bool {
	for topic := range m.subscriptions {
		if _, ok := other.subscriptions[topic]; !ok {
			return false
		}
	}
	return m.clientID == other.clientID && len(m.subscriptions) == len(other.subscriptions)
}

func (ms *membership) leave(p peer, group string) {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	if m := ms.byPeer[p][group]; m != nil {
		ms.drop(p, m)
	}
}

func (ms *membership) leaveAll(p peer) {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	for _, m := range ms.byPeer[p] {
		ms.drop(p, m)
	}
}

// forget is leaveAll for a server that is stopping, where a rebalance would
// only make clients drop their queues.
func (ms *membership) forget(p peer) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.byPeer[p] {
		ms.remove(p, m)
	}
}

func (ms *membership) expire(p peer, m *member) {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	if ms.byPeer[p][m.group] == m {
		ms.drop(p, m)
	}
}

// clientIDs lists a group's members. An id counts once, or a client that has
// reconnected before its old connection died would be given queues twice and
// take only one share.
func (ms *membership) clientIDs(group string) []string {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	var ids []string
	for _, m := range ms.byGroup[group] {
		ids = append(ids, m.clientID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (ms *membership) subscription(p peer, group, topic string) (sub subscription, found bool) {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	if m := ms.byPeer[p][group]; m != nil {
		sub, found = m.subscriptions[topic]
	}
	return sub, found
}

func (ms *membership) add(p peer, m *member) error {
	switch {
	case len(ms.byPeer[p]) >= maxGroupsPerConn:
		return refuse(remoting.SystemError, "a connection may join at most %d groups", maxGroupsPerConn)
	case ms.bytesByPeer[p]+m.bytes > maxSubscriptionBytesPerConn:
		return refuse(remoting.SystemError, "the connection has too many subscriptions")
	case len(ms.byGroup[m.group]) >= maxMembersPerGroup:
		return refuse(remoting.SystemError, "the group %s already has %d members", m.group, maxMembersPerGroup)
	case ms.count >= maxMembers, ms.bytes+m.bytes > maxSubscriptionBytes:
		return refuse(remoting.SystemError, "the broker has no room for more consumers")
	}
	link(ms.byGroup, m.group, p, m)
	link(ms.byPeer, p, m.group, m)
	ms.count++
	ms.bytes += m.bytes
	ms.bytesByPeer[p] += m.bytes
	m.expiry = time.AfterFunc(ms.lifetime, func() { ms.expire(p, m) })
	return nil
}

func (ms *membership) remove(p peer, m *member) {
	m.expiry.Stop()
	unlink(ms.byGroup, m.group, p)
	unlink(ms.byPeer, p, m.group)
	ms.count--
	ms.bytes -= m.bytes
	if ms.bytesByPeer[p] -= m.bytes; ms.bytesByPeer[p] == 0 {
		delete(ms.bytesByPeer, p)
	}
}

func (ms *membership) drop(p peer, m *member) {
	ms.remove(p, m)
	ms.changed = append(ms.changed, m.group)
}

// unlockAndNotify tells the members of each changed group to rebalance.
func (ms *membership) unlockAndNotify() {
	type notice struct {
		to    peer
		group string
	}
	var notices []notice
	for _, group := range ms.changed {
		for p := range ms.byGroup[group] {
			notices = append(notices, notice{p, group})
		}
	}
	ms.changed = nil
	ms.mu.Unlock()

	for _, n := range notices {
		n.to.notifyGroupChanged(n.group)
	}
}

func link[A, B comparable](index map[A]map[B]*member, a A, b B, m *member) {
	if index[a] == nil {
		index[a] = make(map[B]*member)
	}
	index[a][b] = m
}

func unlink[A, B comparable](index map[A]map[B]*member, a A, b B) {
	if delete(index[a], b); len(index[a]) == 0 {
		delete(index, a)
	}
}
