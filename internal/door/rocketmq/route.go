package rocketmq

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/nameserver"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Brokers implements nameserver.RouteSource.
func (s *Server) Brokers(reached netip.Addr) []nameserver.Broker {
	return []nameserver.Broker{s.self(reached)}
}

// Route implements nameserver.RouteSource. It creates nothing.
func (s *Server) Route(name string, reached netip.Addr) []nameserver.Queues {
	queues := nameserver.Queues{Broker: s.self(reached), Count: 1}
	switch topic := s.topic(name); {
	case name == templateTopic:
		queues.Count, queues.Template = templateQueues, true
	case topic != nil:
		queues.Count = topic.Config().Queues
	case isRetryTopic(name), name == clusterName, name == replyTopic:
		// Clients take these for granted, and use them to find the broker.
	default:
		return nil
	}
	return []nameserver.Queues{queues}
}

func (s *Server) self(reached netip.Addr) nameserver.Broker {
	address := net.JoinHostPort(cmp.Or(s.advertiseHost, reached.String()), strconv.Itoa(int(s.port)))
	return nameserver.Broker{Cluster: clusterName, Name: brokerName, Address: address}
}

// storeHost is the broker's address inside messages and their ids, where only
// a literal IP address fits.
func (s *Server) storeHost(reached netip.Addr) netip.AddrPort {
	if advertised, err := netip.ParseAddr(s.advertiseHost); err == nil {
		reached = advertised
	}
	return netip.AddrPortFrom(reached, s.port)
}

// topic returns a stored topic, or nil. One whose name cannot be written into
// a message does not exist for this door.
func (s *Server) topic(name string) *broker.Topic {
	topic := s.broker.Topic(name)
	if topic == nil || len(name) > remoting.MaxTopicBytes || isPrivate(topic) {
		return nil
	}
	return topic
}

// isPrivate reports whether a topic belongs to another door alone.
func isPrivate(topic *broker.Topic) bool {
	origin := topic.Config().Origin
	return origin != broker.Declared && origin != broker.FirstUse
}
