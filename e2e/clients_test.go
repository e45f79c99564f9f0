package e2e

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

// Every client here uses one topic, and one group name in its own door.
const (
	topic = "orders"
	group = "billing"
)

func init() { rlog.SetLogLevel("fatal") }

// An inbox collects what one subscriber receives.
type inbox struct {
	name  string
	texts chan string
}

func newInbox(name string) inbox { return inbox{name, make(chan string, 100)} }

// add takes a body. A Dapr publish is a CloudEvent to the other doors, and every
// message is one to a Dapr app.
func (in inbox) add(body []byte) {
	var event struct{ Data string }
	if json.Unmarshal(body, &event) != nil {
		event.Data = string(body)
	}
	in.texts <- event.Data
}

// expect requires that the next messages are these, in any order, and that no
// other has come so far.
func (in inbox) expect(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for len(got) < len(want) || len(in.texts) > 0 {
		got = append(got, receive(t, fmt.Sprintf("the %s, which has %q of %q", in.name, got, want), in.texts))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("the %s got %q, want %q", in.name, got, want)
	}
}

func (s *server) connectNATS(options ...nats.Option) *nats.Conn {
	s.t.Helper()
	conn, err := nats.Connect(s.addresses["nats"], append(options, nats.NoReconnect(), nats.Timeout(patience))...)
	must(s.t, err)
	s.t.Cleanup(conn.Close)
	return conn
}

func (s *server) jetStream() jetstream.JetStream {
	s.t.Helper()
	js, err := jetstream.New(s.connectNATS(), jetstream.WithDefaultTimeout(patience))
	must(s.t, err)
	return js
}

func (s *server) subscribeCore() inbox {
	s.t.Helper()
	in, conn := newInbox("core NATS subscriber"), s.connectNATS()
	_, err := conn.Subscribe(topic, func(m *nats.Msg) { in.add(m.Data) })
	must(s.t, err)
	must(s.t, conn.FlushTimeout(patience))
	return in
}

// fetchAll requires that a JetStream consumer has exactly these messages left,
// and returns once the server has confirmed their acks.
func fetchAll(t *testing.T, c jetstream.Consumer, want ...string) {
	t.Helper()
	batch, err := c.Fetch(len(want), jetstream.FetchMaxWait(patience))
	must(t, err)
	in := newInbox("JetStream consumer")
	for m := range batch.Messages() {
		must(t, m.DoubleAck(t.Context()))
		in.add(m.Data())
	}
	must(t, batch.Error())
	in.expect(t, want...)

	info, err := c.Info(t.Context())
	must(t, err)
	if info.NumPending != 0 || info.NumAckPending != 0 {
		t.Fatalf("the JetStream consumer has %d more messages, and %d unacknowledged", info.NumPending, info.NumAckPending)
	}
}

func (s *server) publishRocketMQ(text string) {
	s.t.Helper()
	// Clients with one instance name would share their routes.
	p, err := producer.NewDefaultProducer(producer.WithNameServer([]string{s.addresses["nameserver"]}),
		producer.WithInstanceName(rand.Text()), producer.WithSendMsgTimeout(patience))
	must(s.t, err)
	must(s.t, p.Start())
	result, err := p.SendSync(s.t.Context(), primitive.NewMessage(topic, []byte(text)))
	must(s.t, err)
	if result.Status != primitive.SendOK {
		s.t.Fatalf("RocketMQ send: %v", result)
	}
	must(s.t, p.Shutdown())
}

// A pushConsumer is a member of the RocketMQ group.
type pushConsumer struct {
	inbox
	client interface {
		PersistConsumerOffset() error
		Shutdown() error
	}
}

func (s *server) consumeRocketMQ() pushConsumer {
	s.t.Helper()
	c, err := consumer.NewPushConsumer(consumer.WithNameServer([]string{s.addresses["nameserver"]}),
		consumer.WithInstance(rand.Text()), consumer.WithGroupName(group), consumer.WithConsumeFromWhere(consumer.ConsumeFromFirstOffset))
	must(s.t, err)
	in := newInbox("RocketMQ push consumer")
	must(s.t, c.Subscribe(topic, consumer.MessageSelector{}, func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		for _, m := range messages {
			in.add(m.Body)
		}
		return consumer.ConsumeSuccess, nil
	}))
	must(s.t, c.Start())
	s.t.Cleanup(func() { _ = c.Shutdown() })
	return pushConsumer{in, c}
}

// confirmOffsets returns once the server has stored that c consumed count
// messages. The client sends offsets one way, so this has to ask.
func (s *server) confirmOffsets(c pushConsumer, queues, count int) {
	s.t.Helper()
	raw := remotingtest.Dial(s.t, s.addresses["rocketmq"])
	binarytest.Eventually(s.t, "the RocketMQ offsets are stored", func() bool {
		must(s.t, c.client.PersistConsumerOffset())
		consumed := 0
		for queue := range queues {
			answer := raw.Call(remoting.QueryConsumerOffset, remotingtest.Fields{"consumerGroup": group, "topic": topic, "queueId": queue}, "")
			offset, _ := strconv.Atoi(answer.Fields["offset"]) // absent until stored
			consumed += offset
		}
		return consumed == count
	})
}

func (s *server) publishDapr(text string) {
	s.t.Helper()
	if status, answer := s.call("dapr-http", "POST", "/v1.0/publish/pubsub/"+topic, text); status != http.StatusNoContent {
		s.t.Fatalf("Dapr publish: %d %s", status, answer)
	}
}

// startDaprApp returns the flags that make a server the sidecar of an app, which
// passes each event to handle.
func startDaprApp(t *testing.T, handle func(event []byte)) (flags []string) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /dapr/subscribe", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `[{"pubsubname": "pubsub", "topic": %q, "route": "/events"}]`, topic)
	})
	mux.HandleFunc("POST /events", func(w http.ResponseWriter, r *http.Request) {
		var event json.RawMessage
		if err := json.NewDecoder(r.Body).Decode(&event); err != nil {
			t.Errorf("the Dapr app was not sent JSON: %v", err)
		}
		handle(event)
		fmt.Fprint(w, `{"status": "SUCCESS"}`)
	})
	app := httptest.NewServer(mux)
	t.Cleanup(app.Close)
	return []string{"--app-id", group, "--app-port", portOf(app.URL)}
}
