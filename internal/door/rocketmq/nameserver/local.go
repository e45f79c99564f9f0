package nameserver

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"strconv"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// refreshPatience leaves a client, which allows 3 seconds, time for its other look-ups.
const refreshPatience = time.Second

// Local is the broker in this process, or the cluster that it is a node of. Its routes are read from its model.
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

func (l *Local) addressOf(n model.Node, reached netip.Addr) string {
	if n.Self {
		return l.address(reached)
	}
	return n.Address
}

func (l *Local) named(name string, master model.Node, reached netip.Addr) brokerData {
	return brokerData{Cluster: l.Model.Cluster, Name: name, Addresses: map[int64]string{masterID: l.addressOf(master, reached)}}
}

// data shows a cluster to tools as one broker, with a slave for each further node. Routes name no slave,
// since the Go client sends a broker no more heartbeats once one of its addresses has failed.
func (l *Local) data(reached netip.Addr) brokerData {
	layout := l.Model.Layout()
	data := l.named(l.Model.BrokerName, layout.Master, reached)
	for i, n := range layout.Others {
		data.Addresses[int64(i+1)] = l.addressOf(n, reached)
	}
	return data
}

// holdings returns a topic's part of a route, with the broker's own name last: of the answers that a tool
// gathers for one queue it keeps the last, and only the master knows what has been pulled.
func (l *Local) holdings(t *model.Topic, reached netip.Addr, wiped bool) (holdings []holding) {
	layout, config := l.Model.Layout(), configOf(t)
	add := func(name string, n model.Node, without model.Perm) {
		queues := queuesOf(name, config)
		queues.Perm &^= without
		holdings = append(holdings, holding{l.named(name, n, reached), queues, wiped})
	}
	for i, n := range layout.Aliases {
		add(l.Model.Alias(i), n, model.PermRead)
	}
	add(l.Model.BrokerName, layout.Master, 0)
	return holdings
}

// topic says that there is none only if it is sure.
func (l *Local) topic(name string) (model.Topic, error) {
	if t, err := l.Model.Topic(name); err == nil || !l.Model.Clustered() {
		return t, err
	}
	if err := l.refresh(); err != nil {
		return model.Topic{}, err
	}
	return l.Model.Topic(name)
}

func (l *Local) refresh() error {
	ctx, cancel := context.WithTimeout(context.Background(), refreshPatience)
	defer cancel()
	return l.Model.RefreshWithin(ctx, nil)
}

// configOf returns as much of a topic as a route needs.
func configOf(t *model.Topic) remoting.TopicConfig {
	return remoting.TopicConfig{Name: t.Name, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues, Perm: int(t.Allowed()), SysFlag: t.SysFlag}
}
