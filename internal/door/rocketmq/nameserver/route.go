package nameserver

import (
	"encoding/json"
	"fmt"
	"net/netip"

	"example.com/tribus/internal/door/rocketmq/remoting"
)

// RouteSource knows the brokers and their topics. Its methods are given the
// address at which the client reached the NameServer, so that a broker in the
// same process can name one that the client is able to dial.
type RouteSource interface {
	Brokers(reached netip.Addr) []Broker
	// Route returns nothing for an unknown topic. The name is a client's text.
	Route(topic string, reached netip.Addr) []Queues
}

// Broker is a broker name and the address of its master.
type Broker struct {
	Cluster, Name string
	Address       string // host:port
}

// Queues are a topic's queues on one broker.
type Queues struct {
	Broker Broker
	Count  int
	// Template marks the topic whose route producers borrow for a new one.
	Template bool
}

// Bits of a queue's perm.
const (
	permInherit = 1
	permWrite   = 2
	permRead    = 4
)

const masterID = 0

type brokerData struct {
	Cluster     string         `json:"cluster"`
	BrokerName  string         `json:"brokerName"`
	BrokerAddrs map[int]string `json:"brokerAddrs"`
}

type queueData struct {
	BrokerName     string `json:"brokerName"`
	ReadQueueNums  int    `json:"readQueueNums"`
	WriteQueueNums int    `json:"writeQueueNums"`
	Perm           int    `json:"perm"`
	TopicSysFlag   int    `json:"topicSysFlag"`
}

type routeData struct {
	BrokerDatas       []brokerData `json:"brokerDatas"`
	QueueDatas        []queueData  `json:"queueDatas"`
	FilterServerTable struct{}     `json:"filterServerTable"`
}

type clusterInfo struct {
	BrokerAddrTable  map[string]brokerData `json:"brokerAddrTable"`
	ClusterAddrTable map[string][]string   `json:"clusterAddrTable"`
}

func (b Broker) data() brokerData {
	return brokerData{b.Cluster, b.Name, map[int]string{masterID: b.Address}}
}

func (s *Server) answer(dst []byte, cmd *remoting.Command, reached netip.Addr) []byte {
	switch cmd.Code {
	case remoting.GetRouteInfoByTopic:
		topic := string(cmd.Field("topic"))
		route := s.routes.Route(topic, reached)
		if len(route) == 0 {
			remark := fmt.Sprintf("no route for the topic %.255q: it is made by the first send", topic)
			return remoting.AppendResponse(dst, cmd.Header, remoting.TopicNotExist, remark, nil)
		}
		return appendJSONResponse(dst, cmd.Header, newRouteData(route))
	case remoting.GetBrokerClusterInfo:
		return appendJSONResponse(dst, cmd.Header, newClusterInfo(s.routes.Brokers(reached)))
	default:
		return remoting.AppendResponse(dst, cmd.Header, remoting.RequestCodeNotSupported, remoting.UnsupportedRemark(cmd.Code), nil)
	}
}

func newRouteData(route []Queues) routeData {
	var data routeData
	for _, q := range route {
		perm := permRead | permWrite
		if q.Template {
			perm |= permInherit
		}
		data.BrokerDatas = append(data.BrokerDatas, q.Broker.data())
		data.QueueDatas = append(data.QueueDatas, queueData{
			BrokerName: q.Broker.Name, ReadQueueNums: q.Count, WriteQueueNums: q.Count, Perm: perm,
		})
	}
	return data
}

func newClusterInfo(brokers []Broker) clusterInfo {
	info := clusterInfo{map[string]brokerData{}, map[string][]string{}}
	for _, b := range brokers {
		info.BrokerAddrTable[b.Name] = b.data()
		info.ClusterAddrTable[b.Cluster] = append(info.ClusterAddrTable[b.Cluster], b.Name)
	}
	return info
}

// appendJSONResponse must write compact JSON: the Go client cuts addresses out
// of the raw text, and white space would become part of them.
func appendJSONResponse(dst []byte, request remoting.Header, value any) []byte {
	body, _ := json.Marshal(value) // strings and numbers cannot fail
	return remoting.AppendResponse(dst, request, remoting.Success, "", body)
}
