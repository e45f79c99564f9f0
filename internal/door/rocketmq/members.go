package rocketmq

import (
	"fmt"
	"slices"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// joinProducers lets the sender of a half message or a request be reached before its first heartbeat,
// which may be 30 seconds away. If there is no room, that heartbeat is told so.
func (c *conn) joinProducers(cmd *remoting.Command, group, clientID []byte) {
	producers := c.server.model.Producers
	if len(group) > maxProducerGroupBytes || len(clientID) > maxClientIDBytes || producers.Member(c, string(group)) != nil {
		return
	}
	m := c.newMember(cmd, string(group))
	// A request that is only being sent on names a client that is already known.
	if m.ClientID = string(clientID); clientID == nil || len(producers.WithClientID(m.ClientID)) > 0 {
		m.ClientID = m.Address
	}
	_ = producers.Join(m)
}

func (c *conn) unregister(cmd *remoting.Command) error {
	c.commits.settle() // whoever takes over must find the offsets it left
	c.server.model.Consumers.Leave(c, string(cmd.Field("consumerGroup")))
	c.server.model.Producers.Leave(c, string(cmd.Field("producerGroup")))
	c.answer(cmd.Header, nil)
	return nil
}

func (c *conn) listMembers(cmd *remoting.Command) error {
	group, err := groupOf(cmd)
	if err != nil {
		return err
	}
	ids, err := c.server.clientIDs(group)
	if err != nil {
		return err
	}
	if len(ids) == 0 {
		return model.Refuse(remoting.SystemError, "the group %s has no members", group)
	}
	c.answerJSON(cmd.Header, map[string][]string{"consumerIdList": ids})
	return nil
}

// clientIDs lists a group's members in order. An id counts once, or a client that has reconnected
// before its old connection died would be given queues twice and take only one share.
func (s *Server) clientIDs(group string) (ids []string, _ error) {
	if !s.model.HasMajority() {
		// Given the few that this node knows, each would take queues that others consume.
		return nil, fmt.Errorf("%w: this node cannot tell who is in the group", broker.ErrUnavailable)
	}
	s.model.RefreshMembers()
	for _, m := range s.model.Consumers.Of(group) {
		ids = append(ids, m.ClientID)
	}
	return slices.Compact(ids), nil
}

func groupOf(cmd *remoting.Command) (string, error) {
	group := string(cmd.Field("consumerGroup"))
	return group, model.CheckGroupName(group)
}

// GroupChanged implements model.Peer.
func (c *conn) GroupChanged(group string) {
	if c.server.model.Group(group).NotifyChanges {
		c.Tell(remoting.Packet{Code: remoting.NotifyConsumerIDsChanged, Fields: map[string]string{"consumerGroup": group}})
	}
}
