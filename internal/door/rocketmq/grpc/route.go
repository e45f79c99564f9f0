package grpc

import (
	"cmp"
	"context"
	"net/netip"

	"google.golang.org/protobuf/proto"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
)

const (
	// anyQueue is the id of an assignment that covers a whole topic.
	anyQueue = -1
	// maxEchoedBytes bounds each part of a request that a route repeats for every queue.
	maxEchoedBytes = 2 << 10
)

var everyMessageType = []pb.MessageType{pb.MessageType_NORMAL, pb.MessageType_FIFO, pb.MessageType_DELAY, pb.MessageType_TRANSACTION}

// topic finds a topic, or stands in for one that a send would make. It creates nothing.
func (s *Server) topic(name *pb.Resource) (model.Topic, error) {
	if proto.Size(name) > maxEchoedBytes {
		return model.Topic{}, refuse(pb.Code_ILLEGAL_TOPIC, "a topic's name and namespace may take %d bytes", maxEchoedBytes)
	}
	t, err := s.model.TopicOrProspect(name.GetName())
	return t, withCode(pb.Code_ILLEGAL_TOPIC, err)
}

func checkGroup(name *pb.Resource) error {
	return withCode(pb.Code_ILLEGAL_CONSUMER_GROUP, model.CheckGroupName(name.GetName()))
}

func (s *Server) queryRoute(ctx context.Context, r *pb.QueryRouteRequest) *pb.QueryRouteResponse {
	t, err := s.topic(r.Topic)
	response := &pb.QueryRouteResponse{Status: statusOf(err)}
	if err == nil {
		self := s.self(ctx, r.Endpoints)
		for id := range max(t.ReadQueues, t.WriteQueues) {
			response.MessageQueues = append(response.MessageQueues, queue(r.Topic, &t, id, self))
		}
	}
	return response
}

// queryAssignment gives every push consumer the whole topic, since its group's leases keep any order.
func (s *Server) queryAssignment(ctx context.Context, r *pb.QueryAssignmentRequest) *pb.QueryAssignmentResponse {
	t, err := s.topic(r.Topic)
	group := s.model.Group(r.Group.GetName())
	if err = cmp.Or(err, checkGroup(r.Group), group.MayConsume(&t)); err != nil {
		return &pb.QueryAssignmentResponse{Status: statusOf(err)}
	}
	return &pb.QueryAssignmentResponse{Status: ok, Assignments: []*pb.Assignment{{MessageQueue: queue(r.Topic, &t, anyQueue, s.self(ctx, r.Endpoints))}}}
}

func queue(name *pb.Resource, t *model.Topic, id int, self *pb.Broker) *pb.MessageQueue {
	q := &pb.MessageQueue{Topic: name, Id: int32(id), Permission: pb.Permission_NONE, Broker: self, AcceptMessageTypes: everyMessageType}
	switch read, write := t.Allowed()&model.PermRead != 0 && id < t.ReadQueues, t.Allowed()&model.PermWrite != 0 && id < t.WriteQueues; {
	case read && write:
		q.Permission = pb.Permission_READ_WRITE
	case read:
		q.Permission = pb.Permission_READ
	case write:
		q.Permission = pb.Permission_WRITE
	}
	return q
}

// self names the broker by the address that the client dialled, which is right behind any port mapping.
// In a cluster that may be a list of nodes, and the name of this one would tie the client to it.
func (s *Server) self(ctx context.Context, dialled *pb.Endpoints) *pb.Broker {
	if (s.advertiseHost == "" || s.model.Clustered()) && len(dialled.GetAddresses()) > 0 && proto.Size(dialled) <= maxEchoedBytes {
		return &pb.Broker{Name: s.model.BrokerName, Endpoints: dialled}
	}
	local, _ := addresses(ctx)
	address := &pb.Address{Host: cmp.Or(s.advertiseHost, local.Addr().String()), Port: int32(local.Port())}
	scheme := pb.AddressScheme_DOMAIN_NAME
	if ip, _ := netip.ParseAddr(address.Host); ip.Is4() {
		scheme = pb.AddressScheme_IPv4
	} else if ip.Is6() {
		scheme = pb.AddressScheme_IPv6
	}
	return &pb.Broker{Name: s.model.BrokerName, Endpoints: &pb.Endpoints{Scheme: scheme, Addresses: []*pb.Address{address}}}
}
