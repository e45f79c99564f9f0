package rocketmq

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/nameserver"
)

// Brokers implements nameserver.RouteSource.
func (s *Server) Brokers(reached netip.Addr) []nameserver.Broker {
	address := net.JoinHostPort(cmp.Or(s.advertiseHost, reached.String()), strconv.Itoa(int(s.port)))
	return []nameserver.Broker{{Cluster: s.model.Cluster, Name: s.model.BrokerName, Address: address}}
}

// Route implements nameserver.RouteSource. It creates nothing.
func (s *Server) Route(name string, reached netip.Addr) []nameserver.Queues {
	t, err := s.model.Topic(name)
	if err != nil {
		return nil
	}
	return []nameserver.Queues{{Broker: s.Brokers(reached)[0], Count: t.WriteQueues, Template: t.Perm&model.PermInherit != 0}}
}
