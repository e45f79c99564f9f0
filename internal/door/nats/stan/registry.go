package stan

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/message"
)

// registryTopic has one message for each client and each subscription. No channel's topic has this name.
const registryTopic = "_STAN.registry"

// A record's subject is one of these, and a client's id or a subscription's ack inbox.
const (
	clientPrefix       = "client."
	subscriptionPrefix = "subscription."
)

// registry stores registrations, so that they outlive a restart.
type registry struct {
	broker *broker.Broker
	logger *slog.Logger
}

// record is a message of the registry, as JSON. One field is set.
type record struct {
	Client       *clientRecord       `json:",omitempty"`
	Subscription *subscriptionRecord `json:",omitempty"`
	Fence        bool                `json:",omitempty"`
}

type clientRecord struct {
	ID, HeartbeatInbox string
	// ConnID is any bytes.
	ConnID []byte
}

type subscriptionRecord struct {
	ClientID, Channel, Group string
	Queue                    bool
	Inbox, AckInbox          string
	MaxInFlight              int
	AckWait                  time.Duration
}

func (r record) subject() string {
	if r.Fence {
		return fenceSubject
	}
	if r.Client != nil {
		return clientPrefix + r.Client.ID
	}
	return subscriptionPrefix + r.Subscription.AckInbox
}

func (r registry) append(rec record, conditions *broker.AppendOptions) (broker.Seq, error) {
	topic, err := r.broker.CreateTopic(broker.TopicConfig{Name: registryTopic, Origin: broker.Internal, Queues: 1, MaxPerSubject: 1})
	if topic == nil {
		return 0, err
	}
	if topic.Config().Origin != broker.Internal {
		return 0, fmt.Errorf("topic %s is in the way of NATS Streaming's own: delete it", registryTopic)
	}
	body, err := json.Marshal(rec)
	if err != nil {
		return 0, err
	}
	batch := r.broker.NewBatch()
	batch.AppendWith(topic, 0, &message.Message{Subject: []byte(rec.subject()), Body: body}, conditions)
	err = batch.Commit()
	return batch.Results()[0].Seq, err
}

// topic returns nil until something has been stored.
func (r registry) topic() *broker.Topic {
	if t := r.broker.Topic(registryTopic); t != nil && t.Config().Origin == broker.Internal {
		return t
	}
	return nil
}

// refresh waits until this node has every registration that any node has made.
func (r registry) refresh() error { return r.broker.Refresh(r.topic()) }

// remove deletes records by the places that append returned, all or none.
func (r registry) remove(stored ...broker.Seq) error {
	topic, batch := r.topic(), r.broker.NewBatch()
	for _, seq := range stored {
		if seq != 0 && topic != nil {
			batch.Remove(topic, seq, false)
		}
	}
	return batch.Commit()
}

// each visits the records in the order they were stored.
func (r registry) each(visit func(rec record, stored broker.Seq)) error {
	topic := r.topic()
	if topic == nil {
		return nil
	}
	return topic.Read(0, func(m *broker.Record) bool {
		var rec record
		if err := json.Unmarshal(m.Body, &rec); err != nil {
			r.logger.Warn("cannot read a NATS Streaming registration", "sequence", m.Seq, "error", err)
			rec = record{}
		}
		visit(rec, m.Seq)
		return true
	})
}
