// Package model is what RocketMQ's terms mean in the broker: its topics and groups, delays,
// transactions, retries and pops, and who is connected. The remoting protocol, the gRPC protocol and
// the admin requests all translate to it, so that each rule is written once.
//
// Invariants:
//  1. A message is stored as it will be delivered. What asked for it to be held is already gone.
//  2. Whatever a client has been told is settled is in the broker. Only connections are in memory alone.
package model

import (
	"cmp"
	"log/slog"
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

	topics *Table[TopicSettings]
	groups *Table[GroupSettings]
	// presumed are the topics, other than retry topics, that clients take for granted.
	presumed   []string
	modes      *Table[RequestMode]
	permission permission
	meters     meters
	resets     resets
	poppers    poppers

	stopListening, stopHandovers func()
}

// New reads the stored settings, and starts to ask producers about open transactions.
func New(o Options) (_ *Model, err error) {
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
	if m.topics, err = OpenTable[TopicSettings](o.Broker, "topic"); err != nil {
		return nil, err
	}
	if m.groups, err = OpenTable[GroupSettings](o.Broker, "group"); err != nil {
		return nil, err
	}
	if m.modes, err = OpenTable[RequestMode](o.Broker, "mode"); err != nil {
		return nil, err
	}
	if err := m.permission.open(o.Broker); err != nil {
		return nil, err
	}
	m.stopListening = checkback.Join(o.Broker, checkback.Party{AnswersFor: isHalf, Ask: m.checkBack})
	m.stopHandovers = m.watchHandovers()
	return m, nil
}

// Close stops the model's own work. Call it once the servers that use the model have stopped.
func (m *Model) Close() {
	m.stopListening()
	m.stopHandovers()
}
