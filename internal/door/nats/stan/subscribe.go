package stan

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan/codec"
)

// groupDoor names this door's groups.
const groupDoor = "stan"

// maxMembers bounds a queue group.
const maxMembers = broker.MaxGroupsPerTopic

// subscription is one member of a feed.
type subscription struct {
	subscriptionRecord
	// stored is the record's place in the registry.
	stored broker.Seq
	client *client
	feed   *feed
	inbox  []byte
	// active is true from the answer to the subscription's request until its end.
	active  atomic.Bool
	unwatch func()

	// held counts the messages that a queue member has yet to ack. The mutex of its feed's shares guards it.
	held int
}

func (t *tenure) serveSubscribe(r request) error {
	var req codec.SubscriptionRequest
	if req.Decode(r.body) != nil {
		return errInvalidSubscribe
	}
	if err := checkSubscription(&req); err != nil {
		return err
	}
	c := t.client(req.ClientID)
	if c == nil {
		return errUnknownClient
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gone.Load() {
		return errUnknownClient
	}
	topic, err := t.topics.ensure(req.Channel)
	if err != nil {
		return err
	}
	ch := t.channelOn(req.Channel, topic)

	id := rand.Text()
	sub := &subscription{client: c, subscriptionRecord: subscriptionRecord{
		ClientID: c.ID, Channel: ch.name, Group: groupName(&req, id), Queue: req.Queue != "",
		Inbox: req.Inbox, AckInbox: t.ackPrefix + id,
		MaxInFlight: min(int(req.MaxInFlight), broker.MaxInFlight), AckWait: time.Duration(req.AckWaitSeconds) * time.Second,
	}}
	created, err := t.join(ch, sub, &req)
	if err != nil {
		return err
	}
	if sub.stored, err = t.register(record{Subscription: &sub.subscriptionRecord}); err != nil {
		return cmp.Or(err, t.leave(sub, durableFate(created)))
	}
	t.enrol(sub)
	r.answer(codec.AppendSubscriptionResponse(nil, sub.AckInbox, ""))
	sub.start()
	return nil
}

// checkSubscription finds faults in nats-streaming-server's order.
func checkSubscription(req *codec.SubscriptionRequest) error {
	switch {
	case req.ClientID == "":
		return errMissingClient
	case req.AckWaitSeconds < 1:
		return errInvalidAckWait
	case req.MaxInFlight < 1:
		return errInvalidMaxInFlight
	case req.Start < codec.NewOnly || req.Start > codec.First:
		return errInvalidStart
	case !validChannel(req.Channel):
		return errInvalidChannel
	case req.Queue != "" && strings.Contains(req.Durable, ":"):
		return errInvalidDurableName
	case !validSubject(req.Inbox) || !validName(req.Queue) || !validName(req.Durable):
		return errInvalidSubscribe
	}
	return nil
}

// groupName is the same for the requests that share a position. No part before the last has a colon.
func groupName(req *codec.SubscriptionRequest, id string) string {
	switch {
	case req.Queue != "" && req.Durable != "":
		return "durable-queue:" + req.Durable + ":" + req.Queue
	case req.Queue != "":
		return "queue:" + req.Queue
	case req.Durable != "":
		return "durable:" + req.ClientID + ":" + req.Durable
	}
	return "plain:" + id
}

// join adds a subscription to its group, and reports whether it had to make that.
func (t *tenure) join(ch *channel, sub *subscription, req *codec.SubscriptionRequest) (created bool, err error) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if f := ch.feeds[sub.Group]; f != nil {
		if !sub.Queue {
			return false, errDuplicateDurable
		}
		if len(f.members) >= maxMembers {
			return false, errTooManySubs
		}
		f.add(sub)
		return false, nil
	}

	start, err := startSeq(ch.topic, req)
	if err != nil {
		return false, err
	}
	group, err := ch.topic.CreateGroup(broker.GroupConfig{
		Name:    broker.GroupName{Door: groupDoor, Name: sub.Group},
		AckWait: sub.AckWait, MaxInFlight: sub.MaxInFlight, Transient: req.Durable == "",
	}, broker.Start{Seq: start})
	created = err == nil
	if errors.Is(err, broker.ErrGroupExists) {
		// A durable resumes with what it left unacknowledged.
		batch := t.options.Broker.NewBatch()
		batch.NakAll(group)
		err = batch.Commit()
	}
	if err == nil {
		t.feedOf(ch, group, sub.Queue).add(sub)
	}
	return created, err
}

// startSeq never goes past the next message to be published, so too late a start means "new only".
func startSeq(t *broker.Topic, req *codec.SubscriptionRequest) (seq broker.Seq, err error) {
	state := t.State()
	next := state.Last + 1
	switch req.Start {
	case codec.NewOnly:
		seq = next
	case codec.LastReceived:
		seq = state.Last
	case codec.TimeDeltaStart:
		seq, err = t.SeqAt(time.Now().UnixNano() - max(req.StartTimeDelta, 0))
	case codec.SequenceStart:
		seq = broker.Seq(req.StartSequence)
	case codec.First:
		seq = state.First
	}
	return min(seq, next), err
}

// enrol lets a subscription's client and its acks find it. It needs the client's mutex held.
func (t *tenure) enrol(sub *subscription) {
	sub.client.subscriptions = append(sub.client.subscriptions, sub)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byAckInbox[sub.AckInbox] = sub
}

func (sub *subscription) start() {
	sub.active.Store(true)
	sub.feed.poke()
}
