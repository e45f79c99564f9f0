//go:build interop

package binders

import (
	"errors"
	"fmt"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
	"example.com/tribus/internal/binarytest"
)

type mosquitto struct {
	broker
	address string
}

// startMosquitto takes more of the server's configuration.
func startMosquitto(t *testing.T, config string) mosquitto {
	dir, port := t.TempDir(), freePort(t)
	self, err := user.Current()
	must(t, err)
	file := writeFile(t, dir, "mosquitto.conf", fmt.Sprintf(
		"user %s\npersistence true\npersistence_location %s\nmax_queued_messages 0\nset_tcp_nodelay true\nlog_type error\nlistener %s 127.0.0.1\n%s\n",
		self.Username, dir, port, config))
	return mosquitto{address: loopback(port), broker: broker{
		Type: "pubsub.mqtt3", Metadata: map[string]string{"url": "tcp://" + loopback(port)},
		Server: startServer(t, func() *exec.Cmd { return exec.Command(tool(t, "conda/sbin/mosquitto"), "-c", file) }, listening(port)),
		Subject: bindertest.Subject{
			Lease: 500 * time.Millisecond, StartsWhenBound: true, OneBinderPerGroup: true, UnstableIDs: true, AddedHeaders: []string{"retained"},
			Except: map[string]string{"AttemptsAreCountedAcrossRestarts": "MQTT 3 has nowhere to keep a count"},
		},
	}}
}

// Failed messages stay in flight, and the suite has more of them than the default of 20.
func TestMQTT(t *testing.T) {
	t.Parallel()
	conform(t, startMosquitto(t, "allow_anonymous true\nmax_inflight_messages 2000").broker)
}

func TestMQTTWithTLSAndCredentials(t *testing.T) {
	t.Parallel()
	authority, passwords := newAuthority(t), writeFile(t, t.TempDir(), "passwords", "")
	own, client := authority.issue(t, "server"), authority.issue(t, "client")
	must(t, exec.Command(tool(t, "conda/bin/mosquitto_passwd"), "-b", passwords, "shop", "p@ss/word").Run())
	m := startMosquitto(t, fmt.Sprintf("password_file %s\ncafile %s\ncertfile %s\nkeyfile %s\nrequire_certificate true",
		passwords, authority.CertFile, own.CertFile, own.KeyFile))
	b := m.with("url", "mqtts://shop:p%40ss%2Fword@"+m.address, "caCert", authority.Cert, "clientCert", client.Cert, "clientKey", client.Key)
	expectExchange(t, b)
	expectRefusal(t, b.with("caCert", newAuthority(t).Cert), "certificate")
	expectRefusal(t, b.with("url", "ssl://shop:"+wrongSecret+"@"+m.address), "not Authorized")
}

func TestMQTTOnDefaultLimits(t *testing.T) {
	t.Parallel()
	m := startMosquitto(t, "allow_anonymous true")
	runTogether(t, map[string]func(*testing.T){
		"SessionIsDaprs":                  m.sessionIsDaprs,
		"LostConnectionDoublesNothing":    m.lostConnectionDoublesNothing,
		"EachMatchingFilterGetsACopy":     m.eachMatchingFilterGetsACopy,
		"SharedSubscriptionSplitsTheWork": m.sharedSubscriptionSplitsTheWork,
		"RetainedMessageIsMarked":         m.retainedMessageIsMarked,
		"UnsubscribeOnCloseEndsTheGroup":  m.unsubscribeOnCloseEndsTheGroup,
		"QoS2LosesNothingInBulk":          m.qos2LosesNothingInBulk,
	})
}

// connectAs is another client of the broker, set up as Dapr's is, that acknowledges nothing.
func (m mosquitto) connectAs(t *testing.T, clientID string) paho.Client {
	client := paho.NewClient(paho.NewClientOptions().AddBroker(m.address).SetClientID(clientID).
		SetCleanSession(false).SetAutoAckDisabled(true).SetAutoReconnect(false))
	awaitToken(t, client.Connect())
	t.Cleanup(func() { client.Disconnect(0) })
	return client
}

func awaitToken(t *testing.T, token paho.Token) {
	t.Helper()
	binarytest.Receive(t, "the broker's answer", token.Done())
	must(t, token.Error())
}

// The backlog of both topics arrives on connecting, before either has a consumer.
func (m mosquitto) sessionIsDaprs(t *testing.T) {
	dapr := m.connectAs(t, "shop")
	for _, topic := range []string{"shop/orders", "shop/refunds"} {
		awaitToken(t, dapr.Subscribe(topic, 1, nil))
		awaitToken(t, dapr.Publish(topic, 1, false, topic))
	}
	b := m.with("consumerID", "shop").open(t)
	must(t, publishTo(t, b, "shop/orders", textMessage("new")))
	bindInbox(t, b, binder.ConsumerConfig{Destination: "shop/refunds", Group: "shop"}).answer("shop/refunds", nil)
	orders := bindInbox(t, b, binder.ConsumerConfig{Destination: "shop/orders", Group: "shop"})
	orders.answer("shop/orders", nil)
	orders.answer("new", nil)
}

func (m mosquitto) lostConnectionDoublesNothing(t *testing.T) {
	b, config := m.open(t), binder.ConsumerConfig{Destination: "lost", Group: "lost", Concurrency: 4}
	in := bindInbox(t, b, config)
	must(t, publishTo(t, b, "lost", textMessage("running")))
	running := in.hold("running")
	must(t, publishTo(t, b, "lost", textMessage("failed")))
	in.answer("failed", binder.RetryAfter(time.Hour, errHandler))

	m.connectAs(t, "lost")
	must(t, publishTo(t, b, "lost", textMessage("after")))
	in.answer("after", nil)
	running.verdict <- nil
	in.close()
	if len(in.arrived) > 0 {
		t.Fatalf("%q came twice", (<-in.arrived).Body)
	}

	// The acknowledgement went over the new connection.
	config.Concurrency = 1
	must(t, publishTo(t, b, "lost", textMessage("last")))
	in = bindInbox(t, b, config)
	in.answer("failed", nil)
	in.answer("last", nil)
}

func (m mosquitto) eachMatchingFilterGetsACopy(t *testing.T) {
	b := m.open(t)
	var inboxes []*inbox
	for _, filter := range []string{"sales/#", "sales/+/paid"} {
		inboxes = append(inboxes, bindInbox(t, b, binder.ConsumerConfig{Destination: filter, Group: "sales"}))
	}
	must(t, publishTo(t, b, "sales/eu/paid", textMessage("order")))
	for _, in := range inboxes {
		if d := in.answer("order", nil); d.Destination != "sales/eu/paid" {
			t.Errorf("it came from %q", d.Destination)
		}
	}
}

func (m mosquitto) sharedSubscriptionSplitsTheWork(t *testing.T) {
	b := m.open(t)
	first := bindInbox(t, b, binder.ConsumerConfig{Destination: "$share/workers/jobs", Group: "worker1"})
	second := bindInbox(t, m.open(t), binder.ConsumerConfig{Destination: "$share/workers/jobs", Group: "worker2"})
	must(t, publishTo(t, b, "jobs", textMessage("0")))
	must(t, publishTo(t, b, "jobs", textMessage("1")))
	one, other := binarytest.Receive(t, "a job", first.arrived), binarytest.Receive(t, "a job", second.arrived)
	if slices.Equal(one.Body, other.Body) || one.Destination != "jobs" {
		t.Errorf("got %q from %q, and %q", one.Body, one.Destination, other.Body)
	}
}

func (m mosquitto) retainedMessageIsMarked(t *testing.T) {
	b := m.with("retain", "true").open(t)
	must(t, publishTo(t, b, "price", textMessage("kept")))
	must(t, publishTo(t, b, "price", textMessage("passing", "retain", "false")))
	expectErrorWith(t, publishTo(t, b, "price", textMessage("", "retain", "perhaps")), "retain")
	d := bindInbox(t, b, binder.ConsumerConfig{Destination: "price", Group: "price"}).answer("kept", nil)
	if !slices.Equal(d.Headers, textMessage("", "retained", "true").Headers) {
		t.Errorf("got the headers %v", d.Headers)
	}
}

func (m mosquitto) unsubscribeOnCloseEndsTheGroup(t *testing.T) {
	b := m.open(t)
	config := binder.ConsumerConfig{Destination: "brief", Group: "brief", Metadata: map[string]string{"unsubscribeOnClose": "true"}}
	bindInbox(t, b, config).close()
	must(t, publishTo(t, b, "brief", textMessage("missed")))
	in := bindInbox(t, b, config)
	must(t, publishTo(t, b, "brief", textMessage("seen")))
	in.answer("seen", nil)
}

func (m mosquitto) qos2LosesNothingInBulk(t *testing.T) {
	const publishers, each = 8, 100
	b, got := m.with("qos", "2").corner(t).Connect(), newTally()
	got.consume(t, b, "g")
	producer := ordersProducer(t, b)
	var publishing sync.WaitGroup
	for i := range publishers {
		publishing.Go(func() {
			if err := errors.Join(producer.PublishAll(t.Context(), numbers(i*each, (i+1)*each))...); err != nil {
				t.Error(err)
			}
		})
	}
	publishing.Wait()
	got.await(t, 0, publishers*each)
	for n := range publishers * each {
		if times := got.count(strconv.Itoa(n)); times != 1 {
			t.Errorf("message %d came %d times", n, times)
		}
	}
}
