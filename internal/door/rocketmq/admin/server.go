// Package admin answers what mqadmin and the dashboard ask of a RocketMQ broker. It translates to package
// model, and every figure that it reports is measured.
package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"net/netip"
	"sync"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Options configure a Server. Only Model is needed.
type Options struct {
	Model  *model.Model
	Logger *slog.Logger
	// NameServers are those that the broker registers with, and Announce tells them of a change to routes.
	NameServers []string
	Announce    func(context.Context)
}

// Server is the remoting door's Administrator. It is safe for concurrent use.
type Server struct {
	model       *model.Model
	logger      *slog.Logger
	nameServers []string
	announce    func(context.Context)
	started     time.Time

	// changingTopic keeps one change of a topic's attributes from undoing another.
	changingTopic sync.Mutex
	// These have a place for each request under way, since one can fill a frame. Those that wait for a
	// consumer are apart, so that a stuck one holds up nothing else.
	answering, relaying chan struct{}
}

// maxAnswering bounds the requests of each kind that are worked on at once. The others wait.
const maxAnswering = 32

// New returns a Server.
func New(o Options) *Server {
	return &Server{
		model: o.Model, logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), nameServers: o.NameServers, announce: o.Announce,
		started: time.Now(), answering: make(chan struct{}, maxAnswering), relaying: make(chan struct{}, maxAnswering),
	}
}

type handler func(*Server, context.Context, *request) (remoting.Packet, error)

var handlers = map[remoting.Code]handler{
	remoting.UpdateTopic:              changesRoutes((*Server).updateTopic),
	remoting.UpdateTopicList:          changesRoutes((*Server).updateTopics),
	remoting.DeleteTopicInBroker:      changesRoutes((*Server).deleteTopic),
	remoting.GetTopicConfig:           (*Server).topicConfig,
	remoting.GetAllTopicConfig:        (*Server).topicConfigs,
	remoting.GetTopicStats:            (*Server).topicStats,
	remoting.GetBrokerSystemTopicList: (*Server).systemTopics,

	remoting.UpdateGroup:           changesRoutes((*Server).updateGroup),
	remoting.UpdateGroupList:       changesRoutes((*Server).updateGroups),
	remoting.DeleteGroup:           changesRoutes((*Server).deleteGroup),
	remoting.GetGroupConfig:        (*Server).groupConfig,
	remoting.GetAllGroupConfig:     (*Server).groupConfigs,
	remoting.SetMessageRequestMode: (*Server).setRequestMode,

	remoting.GetConsumeStats:       (*Server).consumeStats,
	remoting.GetBrokerConsumeStats: (*Server).brokerConsumeStats,
	remoting.QueryConsumeTimeSpan:  (*Server).consumeTimeSpans,
	remoting.QueryTopicConsumers:   (*Server).groupsOfTopic,
	remoting.QueryTopicsByConsumer: (*Server).topicsOfGroup,
	remoting.ResetOffset:           (*Server).resetOffset,
	remoting.CloneGroupOffset:      (*Server).cloneOffsets,

	remoting.GetConsumerConnections:      (*Server).consumerConnections,
	remoting.GetProducerConnections:      (*Server).producerConnections,
	remoting.GetAllProducers:             (*Server).allProducers,
	remoting.QuerySubscriptionByConsumer: (*Server).subscription,
	remoting.GetConsumerStatus:           (*Server).consumerStatus,
	remoting.GetConsumerRunningInfo:      (*Server).runningInfo,
	remoting.ConsumeMessageDirectly:      (*Server).consumeDirectly,

	remoting.QueryMessage:    (*Server).queryByKey,
	remoting.ViewMessageByID: (*Server).viewByID,

	remoting.GetBrokerConfig:      (*Server).brokerConfig,
	remoting.UpdateBrokerConfig:   changesRoutes((*Server).updateBrokerConfig),
	remoting.GetBrokerRuntimeInfo: (*Server).runtimeInfo,
	remoting.ViewBrokerStats:      (*Server).brokerStats,

	// Retention and deletion free their space unasked, so these find nothing to do.
	remoting.CleanExpiredQueues:     answerWith(""),
	remoting.CleanUnusedTopics:      answerWith(""),
	remoting.DeleteExpiredCommitLog: answerWith(""),

	// There are no users, and so no rules about them.
	remoting.GetUser:   answerWith(""),
	remoting.GetACL:    answerWith(""),
	remoting.ListUsers: answerWith("[]"),
	remoting.ListACLs:  answerWith("[]"),
}

func answerWith(body string) handler {
	return func(*Server, context.Context, *request) (remoting.Packet, error) {
		return remoting.BodyPacket([]byte(body))
	}
}

// changesRoutes announces even after an error, which may have come part of the way through a list.
func changesRoutes(change func(*Server, *request) error) handler {
	return func(s *Server, ctx context.Context, r *request) (remoting.Packet, error) {
		err := change(s, r)
		if s.announce != nil {
			s.announce(ctx)
		}
		return remoting.Packet{}, err
	}
}

// Handles reports whether a request is an admin tool's.
func (*Server) Handles(code remoting.Code) bool { return handlers[code] != nil || refusals[code] != "" }

// Answer answers a request that Handles accepts.
func (s *Server) Answer(ctx context.Context, cmd *remoting.Command, storeHost netip.AddrPort) (remoting.Packet, error) {
	handle := handlers[cmd.Code]
	if handle == nil {
		return remoting.Packet{}, model.Refuse(remoting.RequestCodeNotSupported, "%s: %s", remoting.UnsupportedRemark(cmd.Code), refusals[cmd.Code])
	}
	places := s.answering
	if cmd.Code == remoting.GetConsumerStatus || cmd.Code == remoting.GetConsumerRunningInfo || cmd.Code == remoting.ConsumeMessageDirectly {
		places = s.relaying
	}
	// A request that was read is carried out even if its client has gone. Every wait ends with ctx.
	places <- struct{}{}
	defer func() { <-places }()
	s.model.RefreshMembers()
	// These two describe the node itself, which is most wanted when it has no majority.
	if cmd.Code != remoting.GetBrokerRuntimeInfo && cmd.Code != remoting.GetBrokerConfig {
		if err := s.model.Refresh(nil); err != nil {
			return remoting.Packet{}, err
		}
	}
	answer, err := handle(s, ctx, &request{cmd, cmd.Args(), storeHost})
	if code := model.CodeOf(err); code == remoting.ConsumerNotOnline || code == remoting.QueryNotFound {
		// These are findings. As errors they would be logged each time that the dashboard looks.
		return remoting.Packet{Code: code, Remark: err.Error()}, nil
	}
	return answer, err
}

type request struct {
	*remoting.Command
	args      remoting.Args
	storeHost netip.AddrPort
}

// text returns an optional field.
func (r *request) text(field string) string { return string(r.Field(field)) }

// required returns a field whose absence err reports.
func (r *request) required(field string) string { return string(r.args.Bytes(field)) }

func (r *request) isSet(field string) bool { return r.text(field) == "true" }

// numberOr returns an optional number.
func (r *request) numberOr(field string, absent int64) int64 {
	if len(r.Field(field)) == 0 {
		return absent
	}
	return r.args.Int64(field)
}

// err describes the first field that was missing or invalid.
func (r *request) err() error {
	if err := r.args.Err(); err != nil {
		return model.Invalid(err)
	}
	return nil
}

func (r *request) decodeBody(into any) error {
	if err := json.Unmarshal(r.Body, into); err != nil {
		return model.Refuse(remoting.InvalidParameter, "cannot read the request's body: %v", err)
	}
	return nil
}

// isMaster reports whether this node answers for what all nodes store. Tools ask every name in a route, and
// add up the answers.
func (s *Server) isMaster() bool { return s.model.Layout().Master.Self }

// topic returns the topic that a request names. Call it after reading the other fields.
func (s *Server) topic(r *request) (model.Topic, error) {
	name := r.required("topic")
	if err := r.err(); err != nil {
		return model.Topic{}, err
	}
	return s.model.Topic(name)
}
