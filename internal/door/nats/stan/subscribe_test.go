package stan_test

import (
	"strconv"
	"testing"
	"time"

	stango "github.com/nats-io/stan.go"
	"github.com/nats-io/stan.go/pb"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan"
	"example.com/tribus/internal/message"
)

func TestStartPositions(t *testing.T) {
	f := start(t)
	c := f.connect("me")
	var onEmpty []*reader
	for _, option := range []stango.SubscriptionOption{
		stango.StartWithLastReceived(), stango.DeliverAllAvailable(), stango.StartAtSequence(9), stango.StartAtTimeDelta(time.Hour),
	} {
		onEmpty = append(onEmpty, f.subscribe(c, "foo", "", option))
	}
	f.publish(c, "foo", 1, 3)
	for _, r := range onEmpty {
		r.expect("1")
	}

	for channel, test := range map[string]struct {
		option stango.SubscriptionOption
		first  string
	}{
		"new-only":          {stango.StartAt(pb.StartPosition_NewOnly), "4"},
		"last-received":     {stango.StartWithLastReceived(), "3"},
		"first":             {stango.DeliverAllAvailable(), "1"},
		"sequence":          {stango.StartAtSequence(2), "2"},
		"sequence-zero":     {stango.StartAtSequence(0), "1"},
		"sequence-too-high": {stango.StartAtSequence(99), "4"},
		"long-ago":          {stango.StartAtTimeDelta(time.Hour), "1"},
		"in-the-future":     {stango.StartAtTimeDelta(-time.Hour), "4"},
	} {
		f.publish(c, channel, 1, 3)
		r := f.subscribe(c, channel, "", test.option)
		f.publish(c, channel, 4, 4)
		t.Log(channel)
		r.expect(test.first)
	}
}

func TestStartAtATimeBetweenMessages(t *testing.T) {
	f := startTribus(t, stan.Options{})
	c := f.connect("me")
	f.subscribe(c, "foo", "")
	batch := f.broker.NewBatch()
	batch.AppendWith(f.broker.Topic("_STAN_foo"), 0, &message.Message{Subject: []byte("foo"), Body: []byte("1")},
		&broker.AppendOptions{Time: time.Now().Add(-2 * time.Hour).UnixNano()})
	check(t, batch.Commit())
	f.publish(c, "foo", 2, 2)
	f.subscribe(c, "foo", "", stango.StartAtTimeDelta(time.Hour)).expect("2")
	f.subscribe(c, "foo", "", stango.StartAtTimeDelta(3*time.Hour)).expect("1", "2")
}

func TestSubscriptionRefusals(t *testing.T) {
	c := start(t).connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb"})
	call := func(subject string, request marshaler) (response pb.SubscriptionResponse) {
		c.call(subject, request, &response)
		return response
	}
	subscribe := func(change func(*pb.SubscriptionRequest)) pb.SubscriptionResponse {
		request := &pb.SubscriptionRequest{ClientID: "me", Subject: "foo", Inbox: "in", MaxInFlight: 1, AckWaitInSecs: 1, DurableName: "d"}
		change(request)
		return call(c.SubRequests, request)
	}
	ackInbox := subscribe(func(*pb.SubscriptionRequest) {}).AckInbox

	for want, change := range map[string]func(*pb.SubscriptionRequest){
		"stan: duplicate durable registration":         func(*pb.SubscriptionRequest) {},
		"stan: clientID missing":                       func(r *pb.SubscriptionRequest) { r.ClientID = "" },
		"stan: unknown clientID":                       func(r *pb.SubscriptionRequest) { r.ClientID = "nobody" },
		"stan: invalid ack wait time, should be >= 1s": func(r *pb.SubscriptionRequest) { r.AckWaitInSecs = 0 },
		"stan: invalid MaxInflight, should be >= 1":    func(r *pb.SubscriptionRequest) { r.MaxInFlight = -1 },
		"stan: invalid start position":                 func(r *pb.SubscriptionRequest) { r.StartPosition = 5 },
		"stan: invalid subject":                        func(r *pb.SubscriptionRequest) { r.Subject = "foo.*" },

		"stan: durable name of a durable queue subscriber can't contain the character ':'": func(r *pb.SubscriptionRequest) {
			r.QGroup, r.DurableName = "q", "a:b"
		},
	} {
		expectText(t, subscribe(change).Error, want)
	}
	expectText(t, call(c.SubRequests, garbage{}).Error, "stan: invalid subscription request")
	expectText(t, call(c.UnsubRequests, garbage{}).Error, "stan: invalid unsubscribe request")
	expectText(t, call(c.UnsubRequests, &pb.UnsubscribeRequest{ClientID: "me", Subject: "bar", Inbox: ackInbox}).Error, "stan: unknown channel")
	expectText(t, call(c.UnsubRequests, &pb.UnsubscribeRequest{ClientID: "me", Subject: "foo", Inbox: "x"}).Error, "stan: invalid subscription")

	// A client that gave up waiting for the ack inbox names the delivery inbox.
	expectText(t, call(c.SubCloseRequests, &pb.UnsubscribeRequest{ClientID: "me", Subject: "foo", Inbox: "in"}).Error, "")
	expectText(t, call(c.UnsubRequests, &pb.UnsubscribeRequest{ClientID: "me", Subject: "foo", Inbox: ackInbox}).Error, "stan: invalid subscription")
}

func TestAnswerComesBeforeTheFirstMessage(t *testing.T) {
	f := start(t)
	f.publish(f.connect("writer"), "foo", 1, 1)
	c := f.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb"})
	both, err := c.nc.SubscribeSync("mine.*")
	check(t, err)
	request, err := (&pb.SubscriptionRequest{
		ClientID: "me", Subject: "foo", Inbox: "mine.inbox", MaxInFlight: 1, AckWaitInSecs: 3600, StartPosition: pb.StartPosition_First,
	}).Marshal()
	check(t, err)
	check(t, c.nc.PublishRequest(c.SubRequests, "mine.answer", request))
	for _, want := range []string{"mine.answer", "mine.inbox"} {
		m, err := both.NextMsg(patience)
		check(t, err)
		expectText(t, m.Subject, want)
	}
}

// Whatever was in flight comes again when a durable resumes, which shows how much that was.
func TestMaxInflightAndSingleAcks(t *testing.T) {
	f := start(t)
	c := f.connect("me")
	f.publish(c, "foo", 1, 6)
	r := f.subscribe(c, "foo", "", stango.DurableName("d"), stango.DeliverAllAvailable(), stango.MaxInflight(2))
	r.ack(r.expect("1", "2")[1])
	r.expect("3")
	check(t, r.Close())

	f.subscribe(c, "foo", "", stango.DurableName("d")).expect("1+1", "3+1", "4", "5", "6")
}

func TestRedeliveryAfterAckWait(t *testing.T) {
	f := start(t)
	c := f.connect("me")
	r := f.subscribe(c, "foo", "", stango.AckWait(time.Second), stango.MaxInflight(1))
	published := time.Now()
	f.publish(c, "foo", 1, 2)
	messages := r.expect("1", "1+1", "1+2")
	if waited := time.Since(published); waited < 1900*time.Millisecond {
		t.Errorf("two redeliveries after only %v", waited)
	}
	r.ack(messages[0])
	// On a slow machine, another may be on its way.
	for receive(t, r.messages).Sequence != 2 {
	}
}

func TestCloseKeepsADurableAndUnsubscribeErasesIt(t *testing.T) {
	for _, queue := range []string{"", "q"} {
		t.Run("queue="+queue, func(t *testing.T) {
			f := start(t)
			c, durable := f.connect("me"), stango.DurableName("d")
			r := f.subscribe(c, "foo", queue, durable)
			f.publish(c, "foo", 1, 2)
			r.ack(r.expect("1", "2")[0])
			check(t, r.Close())
			f.publish(c, "foo", 3, 3)

			// The start position counts only the first time.
			r = f.subscribe(c, "foo", queue, durable, stango.DeliverAllAvailable())
			r.ack(r.expect("2+1", "3")[0])
			check(t, c.Close())
			c = f.connect("me")
			r = f.subscribe(c, "foo", queue, durable)
			r.expect("3+1")

			check(t, r.Unsubscribe())
			f.subscribe(c, "foo", queue, durable, stango.DeliverAllAvailable()).expect("1", "2", "3")
		})
	}
}

func TestDurableBelongsToItsClientID(t *testing.T) {
	f := start(t)
	a, b := f.connect("a"), f.connect("b")
	first, second := f.subscribe(a, "foo", "", stango.DurableName("d")), f.subscribe(b, "foo", "", stango.DurableName("d"))
	f.publish(a, "foo", 1, 2)
	first.expect("1", "2")
	second.expect("1", "2")
}

func TestLongReplayWithAcks(t *testing.T) {
	f := start(t)
	c := f.connect("me")
	const count = 5000
	f.publish(c, "foo", 1, count)
	r := f.subscribe(c, "foo", "", stango.DurableName("d"), stango.DeliverAllAvailable(), stango.MaxInflight(100))
	for n := 1; n <= count; n++ {
		r.ack(r.expect(strconv.Itoa(n))...)
	}
	check(t, r.Close())
	f.publish(c, "foo", count+1, count+1)
	f.subscribe(c, "foo", "", stango.DurableName("d")).expect(strconv.Itoa(count + 1))
}
