package model

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	maxMembers           = 1 << 16 // and so also the most groups
	maxConsumersPerGroup = 1 << 10
	maxGroupsPerPeer     = 1 << 10
	// maxSubscriptionBytes bounds the heartbeat text that all members keep.
	maxSubscriptionBytes        = 64 << 20
	maxSubscriptionBytesPerPeer = 4 << 20
)

// Broadcasting is the MessageModel of a consumer that gets every message, whoever else is in its group.
const Broadcasting = "BROADCASTING"

// A Peer is a client's connection, in either protocol. Its methods must not block.
type Peer interface {
	// GroupChanged tells a consumer that the members of its group, or their topics, have changed.
	GroupChanged(group string)
	// CheckTransaction asks a producer for a verdict, and reports whether the question is on its way.
	// The record is valid during the call.
	CheckTransaction(Half) bool
}

// Member is one connection's place in one group. It does not change once it has been added. Its
// filters are its own, so no member loses messages to another's.
type Member struct {
	Peer            Peer
	Group, ClientID string
	// Subscriptions are a consumer's, by topic.
	Subscriptions map[string]Subscription

	// These are as a heartbeat spells them, and only for admin tools.
	Address, Language                           string
	Version                                     int
	ConsumeType, MessageModel, ConsumeFromWhere string

	// Node is empty, or names the other node to which the member is connected.
	Node string

	renewal uint64 // is higher for a later heartbeat
	bytes   int    // its share of maxSubscriptionBytes
	expiry  *time.Timer
}

// heapBytes is roughly what keeping the member costs.
func (m *Member) heapBytes() int {
	const overhead, perExpressionByte = 128, 16
	bytes := len(m.Language) + len(m.ConsumeType) + len(m.MessageModel) + len(m.ConsumeFromWhere)
	for topic, s := range m.Subscriptions {
		bytes += overhead + len(topic) + len(s.ExpressionType) + perExpressionByte*len(s.Expression)
	}
	return bytes
}

// Members knows which connections are in which groups, of consumers or of producers. In a cluster it
// also mirrors the members of other nodes (mirror.go).
type Members struct {
	lifetime  time.Duration
	logger    *slog.Logger
	consumers bool
	// publish tells other nodes of a change. It is called with mu held.
	publish func(memberKey)

	mu          sync.RWMutex
	byGroup     map[string]map[Peer]*Member
	byPeer      map[Peer]map[string]*Member
	byClient    map[string]map[*Member]*Member
	count       int
	bytes       int
	bytesByPeer map[Peer]int
	changed     []string // groups to notify when mu is released
	renewals    uint64

	remote         map[string]map[remoteKey]*Member // by group
	remoteByClient map[string]map[*Member]*Member
}

func newMembers(o Options, consumers bool) *Members {
	return &Members{
		lifetime: o.MemberLifetime, logger: o.Logger, consumers: consumers, publish: func(memberKey) {},
		remote: map[string]map[remoteKey]*Member{}, remoteByClient: map[string]map[*Member]*Member{},
		byGroup: map[string]map[Peer]*Member{}, byPeer: map[Peer]map[string]*Member{},
		byClient: map[string]map[*Member]*Member{}, bytesByPeer: map[Peer]int{},
	}
}

// Renew records a heartbeat. It lists every group of its client, so the client leaves the others: that
// is the only sign that one of the Go client's consumers has stopped. The members become the registry's.
func (ms *Members) Renew(p Peer, clientID string, members []*Member) (err error) {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	listed := make(map[string]bool, len(members))
	for _, m := range members {
		listed[m.Group] = true
	}
	for group, old := range ms.byPeer[p] {
		if old.ClientID == clientID && !listed[group] {
			ms.drop(old)
		}
	}
	for _, m := range members {
		m.Peer, m.ClientID = p, clientID
		err = cmp.Or(err, ms.replace(m))
	}
	return err
}

// Join adds or renews one member, and leaves its client's other groups alone.
func (ms *Members) Join(m *Member) error {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	return ms.replace(m)
}

func (ms *Members) replace(m *Member) error {
	old := ms.byPeer[m.Peer][m.Group]
	if old != nil {
		ms.remove(old)
	}
	err := ms.add(m)
	if joined := err == nil; joined != (old != nil) || joined && !m.sameShareAs(old) {
		ms.changed = append(ms.changed, m.Group)
	}
	// A first heartbeat often lacks topics that the next one has.
	if err == nil && old != nil && ms.consumers {
		ms.reportDifference(m)
	}
	return err
}

// sameShareAs reports whether a rebalance would treat both members alike.
func (m *Member) sameShareAs(other *Member) bool {
	return m.ClientID == other.ClientID &&
		maps.EqualFunc(m.Subscriptions, other.Subscriptions, func(_, _ Subscription) bool { return true })
}

// Leave takes a connection out of a group.
func (ms *Members) Leave(p Peer, group string) {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	if m := ms.byPeer[p][group]; m != nil {
		ms.drop(m)
	}
}

// LeaveAll takes a connection out of every group.
func (ms *Members) LeaveAll(p Peer) {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	for _, m := range ms.byPeer[p] {
		ms.drop(m)
	}
}

// Forget is LeaveAll for a server that is stopping, where a rebalance would only make clients drop
// their queues.
func (ms *Members) Forget(p Peer) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.byPeer[p] {
		ms.remove(m)
	}
}

func (ms *Members) expire(m *Member) {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	if ms.byPeer[m.Peer][m.Group] == m {
		ms.drop(m)
	}
}

// Groups returns the groups that have members, in order.
func (ms *Members) Groups() []string {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	groups := slices.AppendSeq(slices.Collect(maps.Keys(ms.byGroup)), maps.Keys(ms.remote))
	slices.Sort(groups)
	return slices.Compact(groups)
}

// Of returns a group's members, in order of client id. A client that has reconnected before its old
// connection died is there twice, but not one that is connected to several nodes.
func (ms *Members) Of(group string) []*Member {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	members := ms.appendRemote(slices.Collect(maps.Values(ms.byGroup[group])), group)
	slices.SortFunc(members, func(a, b *Member) int { return cmp.Compare(a.ClientID, b.ClientID) })
	return members
}

// WithClientID returns a client's places in every group, those on this node first.
func (ms *Members) WithClientID(clientID string) []*Member {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	return slices.AppendSeq(slices.Collect(maps.Values(ms.byClient[clientID])), maps.Values(ms.remoteByClient[clientID]))
}

// Member returns a connection's place in a group, or nil.
func (ms *Members) Member(p Peer, group string) *Member {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	return ms.byPeer[p][group]
}

func (ms *Members) add(m *Member) error {
	p := m.Peer
	switch m.bytes = m.heapBytes(); {
	case len(ms.byPeer[p]) >= maxGroupsPerPeer:
		return Refuse(remoting.SystemError, "a connection may join at most %d groups", maxGroupsPerPeer)
	case ms.bytesByPeer[p]+m.bytes > maxSubscriptionBytesPerPeer:
		return Refuse(remoting.SystemError, "the connection has too many subscriptions")
	case ms.consumers && len(ms.byGroup[m.Group]) >= maxConsumersPerGroup:
		return Refuse(remoting.SystemError, "the group %s already has %d members", m.Group, maxConsumersPerGroup)
	case ms.count >= maxMembers, ms.bytes+m.bytes > maxSubscriptionBytes:
		return Refuse(remoting.SystemError, "the broker has no room for more members of groups")
	}
	enter(ms.byGroup, m.Group, p, m)
	enter(ms.byPeer, p, m.Group, m)
	enter(ms.byClient, m.ClientID, m, m)
	ms.publish(ms.keyOf(m))
	ms.renewals++
	m.renewal = ms.renewals
	ms.count++
	ms.bytes += m.bytes
	ms.bytesByPeer[p] += m.bytes
	m.expiry = time.AfterFunc(ms.lifetime, func() { ms.expire(m) })
	return nil
}

func (ms *Members) remove(m *Member) {
	p := m.Peer
	m.expiry.Stop()
	strike(ms.byGroup, m.Group, p)
	strike(ms.byPeer, p, m.Group)
	strike(ms.byClient, m.ClientID, m)
	ms.publish(ms.keyOf(m))
	ms.count--
	ms.bytes -= m.bytes
	if ms.bytesByPeer[p] -= m.bytes; ms.bytesByPeer[p] == 0 {
		delete(ms.bytesByPeer, p)
	}
}

func (ms *Members) drop(m *Member) {
	ms.remove(m)
	ms.changed = append(ms.changed, m.Group)
}

// unlockAndNotify tells the consumers of each changed group to rebalance.
func (ms *Members) unlockAndNotify() {
	var notified []*Member
	for _, group := range ms.changed {
		if ms.consumers {
			notified = slices.AppendSeq(notified, maps.Values(ms.byGroup[group]))
		}
	}
	ms.changed = nil
	ms.mu.Unlock()

	for _, m := range notified {
		m.Peer.GroupChanged(m.Group)
	}
}

func enter[A, B comparable](index map[A]map[B]*Member, a A, b B, m *Member) {
	if index[a] == nil {
		index[a] = make(map[B]*Member)
	}
	index[a][b] = m
}

func strike[A, B comparable](index map[A]map[B]*Member, a A, b B) {
	if delete(index[a], b); len(index[a]) == 0 {
		delete(index, a)
	}
}
