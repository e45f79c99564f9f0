package nameserver

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Local is the broker in this process. Its routes are read from its model, so they are never stale.
type Local struct {
	Model *model.Model
	// Port is that of its main listener.
	Port uint16
	// AdvertiseHost is the host that routes name. By default each client is given the address at which it
	// reached the NameServer.
	AdvertiseHost string
}

func (l *Local) address(reached netip.Addr) string {
	return net.JoinHostPort(cmp.Or(l.AdvertiseHost, reached.String()), strconv.Itoa(int(l.Port)))
}

func (l *Local) data(reached netip.Addr) brokerData {
	return brokerData{Cluster: l.Model.Cluster, Name: l.Model.BrokerName, Addresses: map[int64]string{masterID: l.address(reached)}}
}

// configOf returns as much of a topic as a route needs.
func configOf(t *model.Topic) remoting.TopicConfig {
	return remoting.TopicConfig{Name: t.Name, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues, Perm: int(t.Allowed()), SysFlag: t.SysFlag}
}
