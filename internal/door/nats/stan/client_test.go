package stan_test

import (
	"errors"
	"testing"
	"time"

	natsgo "github.com/nats-io/nats.go"
	stango "github.com/nats-io/stan.go"
	"github.com/nats-io/stan.go/pb"

	"example.com/tribus/internal/door/nats/stan"
)

// rawClient sends what stan.go would not.
type rawClient struct {
	pb.ConnectResponse
	t  testing.TB
	nc *natsgo.Conn
}

type marshaler interface{ Marshal() ([]byte, error) }

type garbage struct{}

func (garbage) Marshal() ([]byte, error) { return []byte("\x0a\xff"), nil }

func (c *rawClient) call(subject string, request marshaler, response interface{ Unmarshal([]byte) error }) {
	c.t.Helper()
	body, err := request.Marshal()
	check(c.t, err)
	m, err := c.nc.Request(subject, body, patience)
	check(c.t, err)
	check(c.t, response.Unmarshal(m.Data))
}

func (f *fixture) connectRaw(request marshaler) *rawClient {
	f.t.Helper()
	c := &rawClient{t: f.t, nc: f.core()}
	c.call("_STAN.discover."+cluster, request, &c.ConnectResponse)
	return c
}

func (c *rawClient) ping(connID string) string {
	c.t.Helper()
	var response pb.PingResponse
	c.call(c.PingRequests, &pb.Ping{ConnID: []byte(connID)}, &response)
	return response.Error
}

func expectText(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

const clientGone = "client has been replaced or is no longer registered"

func TestConnectAndClose(t *testing.T) {
	f := start(t)
	c := f.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb", Protocol: 1, ConnID: []byte("c"), PingInterval: 7, PingMaxOut: 3})
	if c.Error != "" || c.Protocol != 1 || c.PingInterval != 7 || c.PingMaxOut != 3 {
		t.Fatalf("got %+v", c.ConnectResponse)
	}
	expectText(t, c.ping("c"), "")
	expectText(t, c.ping("other"), clientGone)

	for _, step := range []struct {
		request marshaler
		want    string
	}{
		{garbage{}, "stan: invalid close request"},
		{&pb.CloseRequest{ClientID: "me"}, ""},
		{&pb.CloseRequest{ClientID: "me"}, "stan: unknown clientID"},
	} {
		var response pb.CloseResponse
		c.call(c.CloseRequests, step.request, &response)
		expectText(t, response.Error, step.want)
	}
	expectText(t, c.ping("c"), clientGone)
}

func TestConnectRefusals(t *testing.T) {
	f := start(t)
	expectText(t, f.connectRaw(garbage{}).Error, "stan: invalid connection request")
	expectText(t, f.connectRaw(&pb.ConnectRequest{ClientID: "me"}).Error, "stan: invalid connection request")
	for _, id := range []string{"", "a.b", "é"} {
		_, err := f.tryConnect(id)
		expectError(t, err, "stan: invalid clientID: only alphanumeric and `-` or `_` characters allowed")
	}
	if _, err := stango.Connect("another-cluster", "me", stango.NatsConn(f.core())); !errors.Is(err, stango.ErrConnectReqTimeout) {
		t.Errorf("another cluster id: got %v", err)
	}
}

func TestClientOfProtocolZero(t *testing.T) {
	c := start(t).connectRaw(&pb.ConnectRequest{ClientID: "old", HeartbeatInbox: "hb", PingInterval: 5})
	if c.Error != "" || c.PingRequests != "" || c.PingInterval != 0 {
		t.Fatalf("got %+v", c.ConnectResponse)
	}
	var ack pb.PubAck
	c.call(c.PubPrefix+".foo", &pb.PubMsg{ClientID: "old", Guid: "g", Subject: "foo"}, &ack)
	if ack != (pb.PubAck{Guid: "g"}) {
		t.Errorf("got %+v", ack)
	}
}

func TestIDOfALiveClientIsRefused(t *testing.T) {
	f := startTribus(t, stan.Options{DuplicateTimeout: patience})
	first := f.connect("me")
	_, err := f.tryConnect("me")
	expectError(t, err, "stan: clientID already registered")
	// The first client's answer has to be read from the connection that is asking.
	_, err = f.tryConnect("me", stango.NatsConn(first.NatsConn()))
	expectError(t, err, "stan: clientID already registered")
	f.publish(first, "foo", 1, 1)

	check(t, first.Close())
	f.connect("me")
}

func TestSilentClientIsReplaced(t *testing.T) {
	f := start(t)
	old := f.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb", Protocol: 1, ConnID: []byte("old")})
	_, err := old.nc.SubscribeSync("hb")
	check(t, err)
	publish := func() string {
		var ack pb.PubAck
		old.call(old.PubPrefix+".foo", &pb.PubMsg{ClientID: "me", ConnID: []byte("old"), Guid: "g", Subject: "foo"}, &ack)
		return ack.Error
	}
	expectText(t, publish(), "")

	f.publish(f.connect("me"), "foo", 2, 2)
	expectText(t, publish(), "stan: invalid publish request")
	expectText(t, old.ping("old"), clientGone)
}

func TestCrashedClientResumesItsDurable(t *testing.T) {
	f := start(t)
	old := f.connect("me")
	r := f.subscribe(old, "foo", "", stango.DurableName("d"))
	f.publish(old, "foo", 1, 2)
	r.ack(r.expect("1", "2")[0])
	f.publish(old, "other", 1, 1)
	old.NatsConn().Close()

	f.subscribe(f.connect("me"), "foo", "", stango.DurableName("d")).expect("2+1")
}

func TestClientThatMissesHeartbeatsIsDropped(t *testing.T) {
	const allowed = 2
	f := startTribus(t, stan.Options{HeartbeatInterval: time.Millisecond, HeartbeatTimeout: time.Millisecond, MaxMissedHeartbeats: allowed})
	listener := f.core()
	heartbeats := make(chan *natsgo.Msg, 100)
	_, err := listener.ChanSubscribe("hb", heartbeats)
	check(t, err)
	check(t, listener.Flush())

	c := f.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb", Protocol: 1, ConnID: []byte("c")})
	eventually(t, "the client is dropped", func() bool { return c.ping("c") == clientGone })
	check(t, listener.Flush())
	if len(heartbeats) != allowed+1 {
		t.Errorf("dropped after %d heartbeats, want %d", len(heartbeats), allowed+1)
	}
}

func TestClientThatAnswersHeartbeatsStays(t *testing.T) {
	f := startTribus(t, stan.Options{HeartbeatInterval: time.Millisecond, HeartbeatTimeout: patience, MaxMissedHeartbeats: 1})
	listener := f.core()
	heartbeats, err := listener.SubscribeSync("hb")
	check(t, err)
	check(t, listener.Flush())

	c := f.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb", Protocol: 1, ConnID: []byte("c")})
	for range 5 {
		m, err := heartbeats.NextMsg(patience)
		check(t, err)
		check(t, m.Respond(nil))
	}
	expectText(t, c.ping("c"), "")
}

func TestOtherSubjectsHaveNoResponders(t *testing.T) {
	f := startTribus(t, stan.Options{})
	f.publish(f.connect("me"), "foo", 1, 1)
	nc := f.core()
	for _, subject := range []string{"foo", "_STAN_foo", "_STAN.pub.other.foo", "_STAN.ack." + cluster + ".unknown", "_STAN.heartbeat." + cluster + ".unknown"} {
		if _, err := nc.Request(subject, nil, patience); !errors.Is(err, natsgo.ErrNoResponders) {
			t.Errorf("%s: got %v", subject, err)
		}
	}
}

func TestSubjectsThatCouldBreakAProtocolLineAreRefused(t *testing.T) {
	f := startTribus(t, stan.Options{})
	const unsafe = "a 1 0\r\n\r\nMSG b"
	expectText(t, f.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: unsafe}).Error, "stan: invalid connection request")

	c := f.connectRaw(&pb.ConnectRequest{ClientID: "me", HeartbeatInbox: "hb"})
	var response pb.SubscriptionResponse
	c.call(c.SubRequests, &pb.SubscriptionRequest{ClientID: "me", Subject: "foo", Inbox: unsafe, MaxInFlight: 1, AckWaitInSecs: 1}, &response)
	expectText(t, response.Error, "stan: invalid subscription request")
	for _, m := range []*pb.PubMsg{{Subject: unsafe}, {Subject: "foo", Reply: unsafe}} {
		var ack pb.PubAck
		m.ClientID, m.Guid = "me", "g"
		c.call(c.PubPrefix+".foo", m, &ack)
		expectText(t, ack.Error, "stan: invalid publish request")
	}
}
