package nameserver

import (
	"fmt"
	"net/netip"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// session is one connection.
type session struct {
	// reached is the address that the client dialled, and so one at which it can reach the local broker.
	reached    netip.Addr
	client     string
	registered bool
}

type request struct {
	*remoting.Command
	*session
}

func (r *request) text(field string) string { return string(r.Field(field)) }
func (r *request) isSet(field string) bool  { return r.text(field) == "true" }

var handlers = map[remoting.Code]func(*Server, *request) (remoting.Packet, error){
	remoting.GetRouteInfoByTopic:     (*Server).route,
	remoting.GetBrokerClusterInfo:    (*Server).clusterInfo,
	remoting.GetBrokerMemberGroup:    (*Server).memberGroup,
	remoting.GetAllTopicList:         (*Server).listTopics,
	remoting.GetTopicsByCluster:      (*Server).listTopics,
	remoting.GetSystemTopicList:      (*Server).listSystemTopics,
	remoting.DeleteTopicInNameServer: (*Server).deleteTopic,
	remoting.WipeWritePermOfBroker:   (*Server).setWritePerm,
	remoting.AddWritePermOfBroker:    (*Server).setWritePerm,

	remoting.RegisterBroker:   (*Server).register,
	remoting.UnregisterBroker: (*Server).unregister,
	remoting.RegisterTopic:    (*Server).registerTopic,
	remoting.BrokerHeartbeat:  (*Server).heartbeat,
	remoting.QueryDataVersion: (*Server).queryDataVersion,

	remoting.PutKVConfig:          (*Server).changeKV,
	remoting.DeleteKVConfig:       (*Server).changeKV,
	remoting.GetKVConfig:          (*Server).getKV,
	remoting.GetKVListByNamespace: (*Server).listKV,

	remoting.GetNameServerConfig:    (*Server).config,
	remoting.UpdateNameServerConfig: (*Server).updateConfig,
}

func (s *Server) answer(dst []byte, r *request) []byte {
	answer := remoting.Packet{Code: remoting.RequestCodeNotSupported, Remark: remoting.UnsupportedRemark(r.Code)}
	if handle := handlers[r.Code]; handle != nil {
		var err error
		if answer, err = handle(s, r); err != nil {
			answer = remoting.Packet{Code: model.CodeOf(err), Remark: err.Error()}
		}
	}
	if r.IsOneWay() {
		return dst
	}
	return answer.Append(dst, r.Response(answer.Code))
}

// config describes this server in the terms of upstream's settings.
func (s *Server) config(*request) (remoting.Packet, error) {
	return remoting.BodyPacket(fmt.Appendf(nil, "orderMessageEnable=false\nreturnOrderTopicConfigToBroker=true\nsupportActingMaster=false\n"+
		"serverChannelMaxIdleTimeSeconds=%.0f\n", s.idleTimeout.Seconds()))
}

func (*Server) updateConfig(*request) (remoting.Packet, error) {
	return remoting.Packet{}, model.Refuse(remoting.NoPermission, "updateNamesrvConfig is not supported: this NameServer has no setting that changes while it runs")
}
