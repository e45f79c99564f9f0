package model

import (
	"maps"
	"slices"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// memberKey names a client's place in a group, on however many connections it has that.
type memberKey struct {
	Consumer        bool
	Group, ClientID string
}

// remoteKey is a member of a group at another node.
type remoteKey struct{ node, clientID string }

// memberNews describes a member to another node.
type memberNews struct {
	Key memberKey
	// Present is false for one that has left, which has no more than its Key.
	Present, Remoting bool

	Subscriptions                               []subscriptionNews
	Address, Language                           string
	Version                                     int
	ConsumeType, MessageModel, ConsumeFromWhere string
}

type subscriptionNews struct {
	Topic, ExpressionType, Expression string
	Version                           int64
}

func (m *Model) membersOf(key memberKey) *Members {
	if key.Consumer {
		return m.Consumers
	}
	return m.Producers
}

func (ms *Members) keyOf(m *Member) memberKey { return memberKey{ms.consumers, m.Group, m.ClientID} }

func (ms *Members) publishAll() {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	for _, members := range ms.byPeer {
		for _, m := range members {
			ms.publish(ms.keyOf(m))
		}
	}
}

// local returns the member that a key names on this node, or nil. Of several, it is the one last renewed.
func (ms *Members) local(key memberKey) *Member {
	ms.mu.RLock()
	defer ms.mu.RUnlock()
	return ms.newest(key.Group, key.ClientID)
}

func (ms *Members) newest(group, clientID string) (newest *Member) {
	for m := range ms.byClient[clientID] {
		if m.Group == group && (newest == nil || m.renewal > newest.renewal) {
			newest = m
		}
	}
	return newest
}

func (ms *Members) describe(key memberKey) *memberNews {
	m := ms.local(key)
	if m == nil {
		return &memberNews{Key: key}
	}
	n := &memberNews{
		Key: key, Present: true, Address: m.Address, Language: m.Language, Version: m.Version,
		ConsumeType: m.ConsumeType, MessageModel: m.MessageModel, ConsumeFromWhere: m.ConsumeFromWhere,
	}
	_, n.Remoting = m.Peer.(remoting.Caller)
	for topic, s := range m.Subscriptions {
		n.Subscriptions = append(n.Subscriptions, subscriptionNews{topic, s.ExpressionType, s.Expression, s.Version})
	}
	return n
}

// remoteMember returns nil for one that has left.
func (m *Model) remoteMember(node string, n *memberNews) *Member {
	if !n.Present {
		return nil
	}
	client := remoteClient{m, node, n.Key, n.Remoting}
	member := &Member{
		Peer: client, Node: node, Group: n.Key.Group, ClientID: n.Key.ClientID, Subscriptions: map[string]Subscription{},
		Address: n.Address, Language: n.Language, Version: n.Version,
		ConsumeType: n.ConsumeType, MessageModel: n.MessageModel, ConsumeFromWhere: n.ConsumeFromWhere,
	}
	if n.Remoting {
		member.Peer = remoteCaller{client}
	}
	for _, s := range n.Subscriptions {
		member.Subscriptions[s.Topic] = NewSubscription(s.ExpressionType, s.Expression, s.Version)
	}
	return member
}

// mirror records a member of another node, or that it has left if m is nil. That node's limits bound them.
func (ms *Members) mirror(node string, key memberKey, m *Member) {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	ms.setRemote(key.Group, remoteKey{node, key.ClientID}, m)
}

func (ms *Members) setRemote(group string, key remoteKey, m *Member) {
	old := ms.remote[group][key]
	if old != nil {
		strike(ms.remote, group, key)
		strike(ms.remoteByClient, key.clientID, old)
	}
	if m != nil {
		enter(ms.remote, group, key, m)
		enter(ms.remoteByClient, key.clientID, m, m)
	}
	// Most clients are connected to every node, and this one has then told the group already.
	differs := (old == nil) != (m == nil) || m != nil && !m.sameShareAs(old)
	if differs && ms.newest(group, key.clientID) == nil && !slices.Contains(ms.changed, group) {
		ms.changed = append(ms.changed, group)
	}
}

func (ms *Members) forgetNode(node string) {
	ms.mu.Lock()
	defer ms.unlockAndNotify()
	for group, members := range ms.remote {
		for key := range members {
			if key.node == node {
				ms.setRemote(group, key, nil)
			}
		}
	}
}

// appendRemote adds one member for each client that is in a group only at other nodes.
func (ms *Members) appendRemote(members []*Member, group string) []*Member {
	if len(ms.remote[group]) == 0 {
		return members
	}
	others := map[string]*Member{}
	for key, m := range ms.remote[group] {
		others[key.clientID] = m
	}
	for _, m := range members {
		delete(others, m.ClientID)
	}
	return slices.AppendSeq(members, maps.Values(others))
}
