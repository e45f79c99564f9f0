// Package jetstream serves JetStream over a router and a broker. A stream is a topic.
//
// This package manages streams and joins the parts: ingest takes publishes, get reads messages, follow
// runs mirrors and sources, backup moves whole streams, consumer delivers, and nodes speaks to the rest
// of a cluster.
package jetstream

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/backup"
	"example.com/tribus/internal/door/nats/jetstream/consumer"
	"example.com/tribus/internal/door/nats/jetstream/follow"
	"example.com/tribus/internal/door/nats/jetstream/get"
	"example.com/tribus/internal/door/nats/jetstream/ingest"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/router"
)

// Options configure a Service. Broker, Router and Replies are needed.
type Options struct {
	Broker  *broker.Broker
	Router  *router.Router
	Replies *reply.Gatherer
	Logger  *slog.Logger
	// ServerName is shown as the leader of every stream of a single node.
	ServerName string
	// ClusterName is shown in infos, and is the one that a placement may name.
	ClusterName string
	// AllowReplicas accepts a num_replicas above the number of nodes.
	AllowReplicas bool
	// Domain, if set, is named in acks, infos and advisories.
	Domain string
	// MaxAckPending, if set, bounds that setting of every consumer.
	MaxAckPending int
}

// Service is JetStream.
type Service struct {
	options   Options
	broker    *broker.Broker
	mux       *api.Mux
	intake    *ingest.Intake
	catalog   *catalog
	follower  *follow.Follower
	consumers *consumer.Service
	backups   *backup.Service
	// nodes is nil on a single node.
	nodes    *nodes.Nodes
	upkeep   upkeep
	unlisten func()

	// linking makes the check for a cycle and the change that passed it one step. In a cluster, such
	// changes are all made on one node.
	linking sync.Mutex
}

// New resumes the broker's streams and consumers, and serves them.
func New(o Options) *Service {
	o.Logger, o.ServerName = cmp.Or(o.Logger, slog.New(slog.DiscardHandler)), cmp.Or(o.ServerName, "tribus")
	s := &Service{options: o, broker: o.Broker, mux: api.NewMux(o.Broker, o.Router, o.Replies)}
	s.mux.Domain, s.mux.ServerName = o.Domain, o.ServerName
	s.nodes, s.upkeep.due = nodes.New(o.Broker, o.Router, cmp.Or(o.ClusterName, "tribus")), make(chan struct{}, 1)
	s.intake = ingest.New(o.Broker, o.Replies, s.mux)
	s.catalog = newCatalog(o.Broker, o.Router, s.intake, o.Domain)
	s.follower = follow.New(o.Broker, s.nodes, o.Logger, o.Domain, s.catalog.stream)
	s.consumers = consumer.New(consumer.Options{
		Broker: o.Broker, Router: o.Router, Replies: o.Replies, Mux: s.mux, Logger: o.Logger,
		Nodes: s.nodes, AllowReplicas: o.AllowReplicas || s.nodes != nil, MaxAckPending: o.MaxAckPending,
	})
	s.backups = backup.New(backup.Options{
		Broker: o.Broker, Router: o.Router, Replies: o.Replies, Mux: s.mux, Logger: o.Logger, Consumers: s.consumers, Nodes: s.nodes,
		Complete: func(c *api.StreamConfig) error { return cmp.Or(s.rules(false).Complete(c), s.checkPlace(nil, c)) },
		Restored: func(t *broker.Topic) any { return s.changed(t, created) },
	})

	listener := broker.Listener{TopicChanged: s.topicChanged, Stored: s.republish, GaveUp: s.consumers.GaveUp, Woken: s.woken}
	if s.nodes != nil {
		listener.GroupChanged, listener.LeaderChanged = s.consumers.GroupChanged, s.leaderChanged
	}
	s.unlisten = o.Broker.Listen(listener)
	for _, t := range o.Broker.Topics() {
		s.catalog.update(t)
	}
	s.consumers.Start()
	if s.follower.Start(); s.nodes == nil {
		s.backups.RemoveUnfinished()
		s.follower.RemoveUnusedKeepers()
	} else {
		s.nodes.ServeSpread(s.follower.CatchUp)
		s.startUpkeep()
	}
	s.handleRequests()
	return s
}

func (s *Service) handleRequests() {
	x := s.mux
	x.Handle("INFO", "account_info", s.accountInfo)
	x.HandleAt(s.linker, "STREAM.CREATE.*", "stream_create", s.create)
	x.HandleAt(s.linker, "STREAM.UPDATE.*", "stream_update", s.update)
	x.Handle("STREAM.DELETE.*", "stream_delete", s.delete)
	x.HandleAt(x.StreamLeader, "STREAM.INFO.*", "stream_info", s.describe)
	x.Handle("STREAM.NAMES", "stream_names", s.names)
	x.Handle("STREAM.LIST", "stream_list", s.list)
	x.Handle("STREAM.PURGE.*", "stream_purge", s.purge)
	x.Handle("STREAM.MSG.DELETE.*", "stream_msg_delete", s.deleteMessage)
	x.Handle("STREAM.MSG.GET.*", "stream_msg_get", func(r *api.Request) (any, error) { return get.Message(s.broker, r) })
	x.Handle("STREAM.SNAPSHOT.*", "stream_snapshot", s.backups.Snapshot)
	x.Handle("STREAM.RESTORE.*", "stream_restore", s.backups.Restore)
	x.Subscribe(get.DirectPattern, get.Direct(s.broker, s.options.Replies, s.catalog.findDirect))
	x.Subscribe("$SYS.REQ.USER.INFO", s.userInfo)
	x.Serve(ingest.CounterService, s.catalog.publishForwarded)
	s.handlePlacement()
}

func (s *Service) topicChanged(t *broker.Topic) {
	s.catalog.update(t)
	s.consumers.TopicChanged(t)
	if s.follower.Wake(); s.nodes != nil {
		s.follower.Note(t)
		s.upkeep.request()
	}
}

func (s *Service) woken(t *broker.Topic, r *broker.Record, then *broker.Batch) time.Time {
	if stream := s.catalog.stream(t); stream != nil {
		return stream.Fire(r, then)
	}
	// The stream is still being loaded or restored.
	return time.Now().Add(time.Second)
}

// StreamFor names the stream that captures a subject, or returns "".
func (s *Service) StreamFor(subject []byte) string {
	if t := s.broker.TopicCapturing(string(subject)); t != nil {
		return api.StreamName(t.Name())
	}
	return ""
}

// Drain answers what clients have already sent, or gives up when ctx ends, and then closes s. It drains
// Options.Replies, which others may share. It is for when clients are no longer read, but still connected.
func (s *Service) Drain(ctx context.Context) {
	_ = s.options.Replies.Drain(ctx) // A request that is cut off was never acknowledged.
	s.Close()
}

// Close stops serving. It comes before the broker's, and may be called again.
func (s *Service) Close() {
	s.mux.Close()
	s.catalog.stopCapturing()
	if s.nodes != nil {
		s.upkeep.stop()
	}
	s.backups.Close()
	s.follower.Close()
	s.consumers.Close()
	s.intake.Close()
	s.unlisten()
}
