package nameserver

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const masterID = 0

// brokerData is a broker name, with the address of its master and of each slave.
type brokerData struct {
	Cluster      string           `json:"cluster"`
	Name         string           `json:"brokerName"`
	Addresses    map[int64]string `json:"brokerAddrs"`
	Zone         string           `json:"zoneName,omitempty"`
	ActingMaster bool             `json:"enableActingMaster,omitempty"`
}

// queueData is a topic's queues under one broker name.
type queueData struct {
	BrokerName  string     `json:"brokerName"`
	ReadQueues  int        `json:"readQueueNums"`
	WriteQueues int        `json:"writeQueueNums"`
	Perm        model.Perm `json:"perm"`
	SysFlag     int        `json:"topicSysFlag"`

	mapping json.RawMessage // of a static topic
}

func queuesOf(brokerName string, c remoting.TopicConfig) queueData {
	return queueData{BrokerName: brokerName, ReadQueues: c.ReadQueues, WriteQueues: c.WriteQueues, Perm: model.Perm(c.Perm), SysFlag: c.SysFlag}
}

// A holding is one broker name's part of a route.
type holding struct {
	broker brokerData
	queues queueData
	wiped  bool
}

type routeData struct {
	Brokers           []brokerData               `json:"brokerDatas"`
	Queues            []queueData                `json:"queueDatas"`
	FilterServerTable struct{}                   `json:"filterServerTable"`
	Mappings          map[string]json.RawMessage `json:"topicQueueMappingByBroker,omitempty"`
}

type clusterInfo struct {
	Brokers  map[string]brokerData `json:"brokerAddrTable"`
	Clusters map[string][]string   `json:"clusterAddrTable"`
}

type topicList struct {
	Topics []string `json:"topicList"`
	// BrokerAddress is a broker that the tool may ask for more.
	BrokerAddress string `json:"brokerAddr,omitempty"`
}

func (s *Server) route(r *request) (remoting.Packet, error) {
	topic := r.text("topic")
	holdings := s.fleet.holdings(topic)
	slices.SortFunc(holdings, func(a, b holding) int { return cmp.Compare(a.broker.Name, b.broker.Name) })
	if s.local != nil {
		switch t, err := s.local.topic(topic); {
		case err == nil:
			at, _ := slices.BinarySearchFunc(holdings, s.local.Model.BrokerName, func(h holding, name string) int { return cmp.Compare(h.broker.Name, name) })
			holdings = slices.Insert(holdings, at, s.local.holdings(&t, r.reached, s.localWiped.Load())...)
		case len(holdings) == 0 && model.CodeOf(err) != remoting.TopicNotExist:
			return remoting.Packet{}, err
		}
	}
	if len(holdings) == 0 {
		return remoting.Packet{}, model.Refuse(remoting.TopicNotExist, "no route for the topic %.255q: it is made by the first send", topic)
	}

	route := routeData{Brokers: []brokerData{}, Queues: []queueData{}, Mappings: map[string]json.RawMessage{}}
	for _, h := range holdings {
		if !r.wantsZoneOf(h.broker) {
			continue
		}
		if h.wiped {
			h.queues.Perm &^= model.PermWrite
		}
		if h.queues.mapping != nil {
			route.Mappings[h.broker.Name] = h.queues.mapping
		}
		route.Brokers, route.Queues = append(route.Brokers, h.broker), append(route.Queues, h.queues)
	}
	return remoting.JSONPacket(route)
}

// wantsZoneOf keeps a client to its own zone, if it asks for that. Any zone may drain a broker that has
// lost its master.
func (r *request) wantsZoneOf(b brokerData) bool {
	zone := r.text(fieldZone)
	return !r.isSet("__ZONE_MODE") || zone == "" || b.Addresses[masterID] == "" || strings.EqualFold(zone, b.Zone)
}

// brokers returns every broker name, in order.
func (s *Server) brokers(r *request) []brokerData {
	brokers := s.fleet.brokers()
	if s.local != nil {
		brokers = append(brokers, s.local.data(r.reached))
	}
	slices.SortFunc(brokers, func(a, b brokerData) int { return cmp.Compare(a.Name, b.Name) })
	return brokers
}

func (s *Server) clusterInfo(r *request) (remoting.Packet, error) {
	info := clusterInfo{map[string]brokerData{}, map[string][]string{}}
	for _, b := range s.brokers(r) {
		info.Brokers[b.Name] = b
		info.Clusters[b.Cluster] = append(info.Clusters[b.Cluster], b.Name)
	}
	return remoting.JSONPacket(info)
}

func (s *Server) memberGroup(r *request) (remoting.Packet, error) {
	group := brokerData{Cluster: r.text("clusterName"), Name: r.text("brokerName"), Addresses: map[int64]string{}}
	for _, b := range s.brokers(r) {
		if b.Name == group.Name {
			group.Addresses = b.Addresses
		}
	}
	return remoting.JSONPacket(map[string]brokerData{"brokerMemberGroup": group})
}

// topicsOf returns the names of one broker name's topics.
func (s *Server) topicsOf(brokerName string) (names []string) {
	if !s.isLocal(brokerName) {
		return s.fleet.topics(brokerName)
	}
	for _, t := range s.local.Model.Catalog() {
		names = append(names, t.Name)
	}
	return names
}

func (s *Server) isLocal(brokerName string) bool {
	return s.local != nil && s.local.Model.BrokerName == brokerName
}

func (s *Server) listTopics(r *request) (remoting.Packet, error) {
	var names []string
	for _, b := range s.brokers(r) {
		if r.Code == remoting.GetAllTopicList || b.Cluster == r.text("cluster") {
			names = append(names, s.topicsOf(b.Name)...)
		}
	}
	return topicList{Topics: names}.packet()
}

func (s *Server) listSystemTopics(r *request) (remoting.Packet, error) {
	var list topicList
	for _, b := range s.brokers(r) {
		list.Topics = append(list.Topics, b.Cluster, b.Name)
		list.BrokerAddress = cmp.Or(list.BrokerAddress, b.Addresses[slices.Min(slices.Collect(maps.Keys(b.Addresses)))])
	}
	return list.packet()
}

func (l topicList) packet() (remoting.Packet, error) {
	slices.Sort(l.Topics)
	l.Topics = append([]string{}, slices.Compact(l.Topics)...)
	return remoting.JSONPacket(l)
}

// deleteTopic leaves the local broker's route alone: that goes when its topic does.
func (s *Server) deleteTopic(r *request) (remoting.Packet, error) {
	s.fleet.deleteTopic(r.text("topic"), r.text("clusterName"))
	return remoting.Packet{}, nil
}

// setWritePerm wipes or restores a broker's write permission. A wipe covers the topics that the broker
// makes later too, and restoring gives each topic its own permission back.
func (s *Server) setWritePerm(r *request) (remoting.Packet, error) {
	name, wiped, field := r.text("brokerName"), r.Code == remoting.WipeWritePermOfBroker, "addTopicCount"
	if wiped {
		field = "wipeTopicCount"
	}
	if s.isLocal(name) {
		s.localWiped.Store(wiped)
	} else if !s.fleet.setWiped(name, wiped) {
		return remoting.Packet{}, errNoSuchBroker(name)
	}
	s.logger.Info("an admin tool changed whether routes let producers write to a broker", "broker", name, "writable", !wiped)
	return remoting.Packet{Fields: map[string]string{field: strconv.Itoa(len(s.topicsOf(name)))}}, nil
}
