// Package model is what RocketMQ's terms mean in the broker: its topics and groups, delays,
// transactions, retries and pops, and who is connected. The remoting protocol, the gRPC protocol and
// the admin requests all translate to it, so that each rule is written once.
//
// Invariants:
//  1. A message is stored as it will be delivered. What asked for it to be held is already gone.
//  2. Whatever a client has been told is settled is in the broker. Only connections are in memory alone.
//  3. A node of a cluster says that something does not exist only after a Refresh (refresh.go).
package model

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/checkback"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// Upstream's defaults. Clients key their queues, and broadcast consumers their offset files, by the
// broker's name.
const (
	DefaultCluster    = "DefaultCluster"
	DefaultBrokerName = "broker-a"

	DefaultFirstCheck    = 6 * time.Second
	DefaultCheckInterval = 30 * time.Second
	DefaultMaxChecks     = 15
)

// DefaultDelayLevels returns upstream's 18 levels.
func DefaultDelayLevels() []time.Duration {
	const s, m, h = time.Second, time.Minute, time.Hour
	return []time.Duration{s, 5 * s, 10 * s, 30 * s, m, 2 * m, 3 * m, 4 * m, 5 * m, 6 * m, 7 * m, 8 * m, 9 * m, 10 * m, 20 * m, 30 * m, h, 2 * h}
}

// Options configure a Model. Only Broker is needed.
type Options struct {
	Broker *broker.Broker
	Logger *slog.Logger

	Cluster, BrokerName string
	// DelayLevels are the delays that a producer's level, from 1, and a retry stand for.
	DelayLevels []time.Duration

	// FirstCheck is how long a transaction is left alone, and CheckInterval the time between questions
	// about it. After MaxChecks of them, which is at most 255, it is set aside.
	FirstCheck, CheckInterval time.Duration
	MaxChecks                 int

	// MemberLifetime ends a membership that no heartbeat has renewed.
	MemberLifetime time.Duration
}

// Model is one broker as RocketMQ's clients see it. It is safe for concurrent use.
type Model struct {
	// Options have their defaults filled in, and must not be changed.
	Options
	Consumers, Producers *Members

	settings *settings
	// nodes is nil on a single node.
	nodes *nodes

	topics *Table[TopicSettings]
	groups *Table[GroupSettings]
	// presumed are the topics, other than retry topics, that clients take for granted.
	presumed []string
	modes    *Table[RequestMode]
	// permission has what the broker as a whole allows, if that was ever set.
	permission *Table[Perm]
	resets     *Table[reset]
	onReset    atomic.Pointer[func(topic string)]
	meters     meters
	poppers    poppers
	outcomes   outcomes

	stopListening func()
	// running ends with Close, which waits for the workers. starting keeps one from being added after that.
	running  context.Context
	stop     context.CancelFunc
	starting sync.Mutex
	workers  sync.WaitGroup
}

// New reads the stored settings, and starts to ask producers about open transactions.
func New(o Options) (*Model, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.Cluster, o.BrokerName = cmp.Or(o.Cluster, DefaultCluster), cmp.Or(o.BrokerName, DefaultBrokerName)
	o.FirstCheck, o.CheckInterval = cmp.Or(o.FirstCheck, DefaultFirstCheck), cmp.Or(o.CheckInterval, DefaultCheckInterval)
	o.MaxChecks, o.MemberLifetime = cmp.Or(o.MaxChecks, DefaultMaxChecks), cmp.Or(o.MemberLifetime, remoting.IdleTimeout)
	if len(o.DelayLevels) == 0 {
		o.DelayLevels = DefaultDelayLevels()
	}
	m := &Model{Options: o, Consumers: newMembers(o, true), Producers: newMembers(o, false)}
	m.presumed = []string{TemplateTopic, TraceTopic, m.Cluster, m.BrokerName, m.ReplyTopic()}
	m.meters.pairs = map[meterKey]*meter{}
	m.settings = &settings{broker: o.Broker, tables: map[string]func() error{}}
	m.running, m.stop = context.WithCancel(context.Background())
	if err := m.openTables(); err != nil {
		return nil, err
	}
	if c := o.Broker.Cluster(); c != nil {
		if err := m.joinNodes(c); err != nil {
			return nil, err
		}
	}
	m.stopListening = checkback.Join(o.Broker, checkback.Party{AnswersFor: isHalf, Ask: m.checkBack})
	m.spawn(m.watchHandovers)
	return m, nil
}

func (m *Model) openTables() error {
	m.topics, m.groups, m.modes = NewTable[TopicSettings]("topic"), NewTable[GroupSettings]("group"), NewTable[RequestMode]("mode")
	m.permission, m.resets = NewTable[Perm]("broker"), NewTable[reset]("reset")
	m.resets.changed = m.announceReset
	err := cmp.Or(m.topics.open(m.settings), m.groups.open(m.settings), m.modes.open(m.settings), m.permission.open(m.settings))
	// Only other nodes need resets to be stored.
	if err == nil && m.Broker.Cluster() != nil {
		err = m.resets.open(m.settings)
	}
	return err
}

// spawn runs work until Close, and reports whether that is yet to come.
func (m *Model) spawn(work func(context.Context)) bool {
	m.starting.Lock()
	defer m.starting.Unlock()
	if m.running.Err() != nil {
		return false
	}
	m.workers.Go(func() { work(m.running) })
	return true
}

// Close stops the model's own work. Call it once the servers that use the model have stopped.
func (m *Model) Close() {
	m.stopListening()
	m.starting.Lock()
	m.stop()
	m.starting.Unlock()
	m.workers.Wait()
}
