package rocketmq

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/primitive"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/nameserver"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
	"example.com/tribus/internal/message"
)

type fields = remotingtest.Fields

// harness is a broker with both servers in front of it.
type harness struct {
	t                   *testing.T
	broker              *broker.Broker
	model               *model.Model
	server              *Server
	address, nameServer string
}

func start(t *testing.T) *harness { return startWith(t, model.Options{}, Options{}) }

func startWith(t *testing.T, rules model.Options, opts Options) *harness {
	if rules.Broker == nil {
		rules.Broker = brokertest.New(t)
	}
	var err error
	opts.Model, err = model.New(rules)
	must(t, err)
	t.Cleanup(opts.Model.Close)
	ln := remotingtest.Listen(t)
	opts.Port = remoting.AddrPort(ln.Addr()).Port()
	h := &harness{t: t, broker: rules.Broker, model: opts.Model}
	h.server, err = New(opts)
	must(t, err)
	h.address = remotingtest.Serve(t, h.server, ln)
	h.nameServer = remotingtest.Serve(t, nameserver.New(nameserver.Options{Local: &nameserver.Local{Model: h.model, Port: opts.Port, AdvertiseHost: opts.AdvertiseHost}}), remotingtest.Listen(t))
	return h
}

// topic makes a topic as another door would.
func (h *harness) topic(name string, queues int) *broker.Topic {
	h.t.Helper()
	topic, err := h.broker.EnsureTopic(name, queues)
	must(h.t, err)
	return topic
}

// store appends to a topic's first queue as another door would.
func (h *harness) store(topic *broker.Topic, messages ...message.Message) {
	h.t.Helper()
	batch := h.broker.NewBatch()
	for _, m := range messages {
		m.Subject = []byte("T")
		batch.Append(topic, 0, &m)
	}
	must(h.t, batch.Commit())
}

// client speaks raw frames, by default about queue 0 of topic T and group G.
type client struct {
	*remotingtest.Client
	t *testing.T
}

func (h *harness) dial() client { return client{remotingtest.Dial(h.t, h.address), h.t} }

func with(base, changes fields) fields {
	maps.Copy(base, changes)
	return base
}

func queueFields(changes fields) fields {
	return with(fields{"consumerGroup": "G", "topic": "T", "queueId": 0}, changes)
}

func sendFields(changes fields) fields {
	return with(fields{"topic": "T", "queueId": 0, "defaultTopicQueueNums": 4}, changes)
}

// pullFields ask for every message, without waiting.
func pullFields(changes fields) fields {
	return with(queueFields(fields{"queueOffset": 0, "maxMsgNums": 32, "sysFlag": pullHasSubscription, "subscription": "*"}), changes)
}

func waitingPullFields(changes fields) fields {
	return with(pullFields(fields{"sysFlag": pullHasSubscription | pullMayWait, "suspendTimeoutMillis": 60_000}), changes)
}

func (c client) send(changes fields, body string) remotingtest.Frame {
	c.t.Helper()
	return c.Call(remoting.SendMessage, sendFields(changes), body).Expect(c.t, remoting.Success)
}

// sendTagged sends one message for each tag, with the tag as its body.
func (c client) sendTagged(tags ...string) {
	c.t.Helper()
	for _, tag := range tags {
		c.send(fields{"properties": "TAGS\x01" + tag}, tag)
	}
}

func (c client) pull(changes fields) remotingtest.Frame {
	c.t.Helper()
	return c.Call(remoting.PullMessage, pullFields(changes), "")
}

// park returns once a waiting pull is parked: pulls are attempted in order, so
// it is when a later one has been answered.
func (c client) park(changes fields) {
	c.t.Helper()
	c.Write(c.Request(remoting.PullMessage, waitingPullFields(changes), ""))
	c.pull(fields{"topic": "%RETRY%G"}).Expect(c.t, remoting.PullNotFound)
}

func (c client) offset(code remoting.Code, changes fields) string {
	c.t.Helper()
	return c.Call(code, queueFields(changes), "").Expect(c.t, remoting.Success).Fields["offset"]
}

// heartbeat subscribes to T in each group.
func (c client) heartbeat(clientID string, sub subscriptionData, groups ...string) remotingtest.Frame {
	c.t.Helper()
	sub.Topic = "T"
	var consumers []fields
	for _, group := range groups {
		consumers = append(consumers, fields{"groupName": group, "subscriptionDataSet": []subscriptionData{sub}})
	}
	body, _ := json.Marshal(fields{"clientID": clientID, "consumerDataSet": consumers})
	return c.Call(remoting.HeartBeat, nil, string(body))
}

// messagesOf decodes a pull's answer with the real client's decoder.
func messagesOf(f remotingtest.Frame) []*primitive.MessageExt {
	return primitive.DecodeMessage([]byte(f.Body))
}

func expectPulled(t *testing.T, f remotingtest.Frame, code remoting.Code, nextBegin string, bodies ...string) {
	t.Helper()
	var got []string
	for _, m := range messagesOf(f.Expect(t, code)) {
		got = append(got, string(m.Body))
	}
	if !slices.Equal(got, bodies) || f.Fields["nextBeginOffset"] != nextBegin || len(f.Fields) != 4 {
		t.Fatalf("got %.40q and %v; want %.40q and nextBeginOffset %s among four fields", got, f.Fields, bodies, nextBegin)
	}
}

func expectRefused(t *testing.T, f remotingtest.Frame, code remoting.Code, remark string) {
	t.Helper()
	if f.Code != code || !strings.Contains(f.Remark, remark) {
		t.Errorf("got code %d (%s), want %d and a remark with %q", f.Code, f.Remark, code, remark)
	}
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (h *harness) declare(config broker.TopicConfig) *broker.Topic {
	h.t.Helper()
	config.Name, config.Queues = "T", 1
	topic, err := h.broker.CreateTopic(config)
	must(h.t, err)
	return topic
}
