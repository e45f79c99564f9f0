//go:build interop

package binders

import (
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
	"example.com/tribus/internal/binarytest"
)

// The user "narrow" may not make or write to retry queues.
const rabbitUsers = `{
"vhosts": [{"name": "/"}],
"users": [
	{"name": "shop", "password": "p@ss/word", "tags": []},
	{"name": "narrow", "password": "narrow", "tags": []},
	{"name": "certified", "password_hash": "", "tags": []}],
"permissions": [
	{"user": "shop", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"},
	{"user": "narrow", "vhost": "/", "configure": "orders$", "write": "orders$", "read": "orders$"},
	{"user": "certified", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}]
}`

const rabbitConfig = `
listeners.tcp.1 = %s
listeners.ssl.1 = %s
ssl_options.cacertfile = %s
ssl_options.certfile = %s
ssl_options.keyfile = %s
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = false
ssl_cert_login_from = common_name
auth_mechanisms.1 = PLAIN
auth_mechanisms.2 = EXTERNAL
load_definitions = %s
distribution.listener.interface = 127.0.0.1
max_message_size = 1048576
log.console.level = warning
`

type rabbit struct {
	broker
	authority           *identity
	address, tlsAddress string
}

func startRabbitMQ(t *testing.T) rabbit {
	dir, port, tlsPort, mapperPort := t.TempDir(), freePort(t), freePort(t), freePort(t)
	r := rabbit{authority: newAuthority(t), address: loopback(port), tlsAddress: loopback(tlsPort)}
	// The broker would otherwise start a port mapper that outlives it.
	startServer(t, func() *exec.Cmd {
		return exec.Command(tool(t, "conda/bin/epmd"), "-address", "127.0.0.1", "-port", mapperPort)
	}, listening(mapperPort))

	own := r.authority.issue(t, "server")
	config := fmt.Sprintf(rabbitConfig, r.address, r.tlsAddress, r.authority.CertFile, own.CertFile, own.KeyFile, writeFile(t, dir, "users.json", rabbitUsers))
	environment := append(os.Environ(),
		"PATH="+tool(t, "conda/bin")+":"+os.Getenv("PATH"), "HOME="+dir, "ERL_CRASH_DUMP_SECONDS=0",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+mapperPort, "RABBITMQ_DIST_PORT="+freePort(t), "RABBITMQ_NODENAME=rabbit@localhost",
		"RABBITMQ_MNESIA_BASE="+dir, "RABBITMQ_LOG_BASE="+dir, "RABBITMQ_LOGS=-",
		"RABBITMQ_CONFIG_FILE="+writeFile(t, dir, "rabbitmq.conf", config),
		"RABBITMQ_ENABLED_PLUGINS_FILE="+writeFile(t, dir, "plugins", "[rabbitmq_auth_mechanism_ssl]."),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none") // no spinning while idle
	r.broker = broker{
		Type:     "pubsub.rabbitmq",
		Metadata: map[string]string{"hostname": r.address, "username": "shop", "password": "p@ss/word"},
		Subject:  bindertest.Subject{Lease: 500 * time.Millisecond, StartsWhenBound: true},
		Server: startServer(t, func() *exec.Cmd {
			cmd := exec.Command(tool(t, "conda/lib/rabbitmq/sbin/rabbitmq-server"))
			cmd.Env = environment
			return cmd
		}, func() bool { return listening(port)() && listening(tlsPort)() }),
	}
	// The ports open a little before the end of start-up, until which it takes its own queues for down.
	r.Server.process.Await(&r.Server.process.Stdout, "completed with")
	return r
}

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	r := startRabbitMQ(t)
	runTogether(t, map[string]func(*testing.T){
		"TLSAndCredentials":                r.tlsAndCredentials,
		"LayoutIsDaprs":                    r.layoutIsDaprs,
		"ForeignMessageKeepsItsIDOnRetry":  r.foreignMessageKeepsItsIDOnRetry,
		"HeadersStayText":                  r.headersStayText,
		"BadMessageSpoilsNoOther":          r.badMessageSpoilsNoOther,
		"MovedMessageNeedsAQueue":          r.movedMessageNeedsAQueue,
		"DeletedLayoutIsMadeAgain":         r.deletedLayoutIsMadeAgain,
		"DefaultQueueOutlastsItsBinder":    r.defaultQueueOutlastsItsBinder,
		"DaprsQueueLastsAsLongAsTheBinder": r.daprsQueueLastsAsLongAsTheBinder,
		"DaprsExchangeStaysAsItIs":         r.daprsExchangeStaysAsItIs,
		"QuorumQueueOutlastsHandBacks":     r.quorumQueueOutlastsHandBacks,
		"FailureIsKeptWithoutARetryQueue":  r.failureIsKeptWithoutARetryQueue,
		"DifferentLayoutIsRefused":         r.differentLayoutIsRefused,
	})
	conform(t, r.broker)
}

// channel is another client of the broker.
func (r rabbit) channel(t *testing.T) *amqp.Channel {
	conn, err := amqp.Dial("amqp://shop:p%40ss%2Fword@" + r.address)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel()
	must(t, err)
	return ch
}

func getFrom(t *testing.T, ch *amqp.Channel, queue string) (d amqp.Delivery) {
	t.Helper()
	binarytest.Eventually(t, "a message is in "+queue, func() (ok bool) {
		var err error
		d, ok, err = ch.Get(queue, true)
		must(t, err)
		return ok
	})
	return d
}

func (r rabbit) tlsAndCredentials(t *testing.T) {
	secure := r.with("protocol", "amqps", "hostname", r.tlsAddress, "caCert", r.authority.Cert)
	expectExchange(t, secure)
	client := r.authority.issue(t, "certified")
	expectExchange(t, r.with("connectionString", "amqps://"+r.tlsAddress, "saslExternal", "true",
		"caCert", r.authority.Cert, "clientCert", client.Cert, "clientKey", client.Key))
	expectRefusal(t, secure.with("caCert", newAuthority(t).Cert), "certificate")
	expectRefusal(t, secure.with("password", wrongSecret), "username or password")
}

// The broker refuses a declaration that differs from what it has, so these are what
// Dapr sends with deletedWhenUnused false.
func (r rabbit) layoutIsDaprs(t *testing.T) {
	ch := r.channel(t)
	b := r.with("exchangeKind", "topic", "enableDeadLetter", "true", "maxLen", "100", "ttlInSeconds", "600").open(t)
	in := bindInbox(t, b, binder.ConsumerConfig{Destination: "layout", Group: "shop", Metadata: map[string]string{
		"routingKey": "eu.*,us.*", "maxPriority": "5", "singleActiveConsumer": "true",
	}})
	must(t, ch.ExchangeDeclare("layout", "topic", true, false, false, false, nil))
	must(t, ch.ExchangeDeclare("dlx-shop-layout", "fanout", true, false, false, false, nil))
	_, err := ch.QueueDeclare("dlq-shop-layout", true, false, false, false, amqp.Table{"x-max-length": int64(100), "x-queue-mode": "lazy"})
	must(t, err)
	_, err = ch.QueueDeclare("shop-layout", true, false, false, false, amqp.Table{
		"x-max-length": int64(100), "x-queue-type": "classic", "x-dead-letter-exchange": "dlx-shop-layout",
		"x-max-priority": uint8(5), "x-single-active-consumer": true,
	})
	must(t, err)

	must(t, publishTo(t, b, "layout", textMessage("elsewhere", "routingKey", "asia.1")))
	must(t, publishTo(t, b, "layout", textMessage("order", "routingKey", "us.1", "priority", "3", "messageID", "m", "correlationID", "c", "type", "t")))
	in.answer("order", binder.RetryAfter(time.Millisecond, errHandler))
	if d := in.answer("order", errHandler); time.Until(d.Expires).Round(10*time.Minute) != 10*time.Minute {
		t.Errorf("after a retry it expires at %v", d.Expires)
	}
	d := getFrom(t, ch, "dlq-shop-layout")
	if got := fmt.Sprintf("%s %d %d %s %s %s", d.Body, d.DeliveryMode, d.Priority, d.MessageId, d.CorrelationId, d.Type); got != "order 2 3 m c t" {
		t.Errorf("the dead letter is %q", got)
	}
}

func (r rabbit) foreignMessageKeepsItsIDOnRetry(t *testing.T) {
	ch := r.channel(t)
	in := bindInbox(t, r.with("publishMessagePropertiesToMetadata", "true").open(t), binder.ConsumerConfig{Destination: "foreign", Group: "g"})
	_, err := ch.QueueDeclare("bystander", true, false, false, false, nil)
	must(t, err)
	must(t, ch.Publish("foreign", "", false, false, amqp.Publishing{
		Body: []byte("order"), UserId: "shop", Type: "sale", Headers: amqp.Table{"count": int32(7), "CC": []any{"bystander"}},
	}))
	first := in.answer("order", binder.RetryAfter(0, errHandler))
	if want := textMessage("", "count", "7", "metadata.type", "sale", "metadata.count", "7").Headers; !slices.Equal(first.Headers, want) {
		t.Errorf("got the headers %v, want %v", first.Headers, want)
	}
	if second := in.answer("order", nil); second.ID != first.ID || second.Attempt != 2 {
		t.Errorf("after %s came attempt %d of %s", first.ID, second.Attempt, second.ID)
	}
	if _, copied, err := ch.Get("bystander", true); copied || err != nil {
		t.Errorf("the retry went to the queue in CC too, or %v", err)
	}
}

func (r rabbit) headersStayText(t *testing.T) {
	b := r.corner(t).Connect()
	in := bindInbox(t, b, ordersFor("g"))
	m := textMessage("order", "twice", "1", "twice", "2", "CC", "x", "x-death", "x", "Tribus-Failures", "9", "Tribus-Escaped", "x", "", "", strings.Repeat("n", 256), "x")
	must(t, publishTo(t, b, "orders", m))
	for attempt, verdict := range []error{binder.RetryAfter(time.Millisecond, errHandler), nil} {
		if d := in.answer("order", verdict); !reflect.DeepEqual(&d.Message, m) || d.Attempt != attempt+1 {
			t.Errorf("attempt %d has the headers %q", d.Attempt, d.Headers)
		}
	}
}

func (r rabbit) badMessageSpoilsNoOther(t *testing.T) {
	b := r.corner(t).Connect()
	in := bindInbox(t, b, ordersFor("g"))
	for text, m := range map[string]*binder.Message{
		"correlationID":          textMessage("", "correlationID", strings.Repeat("x", 256)),
		"the headers take":       textMessage("", "big", strings.Repeat("x", 200_000)),
		"larger than configured": {Body: make([]byte, 2<<20)},
	} {
		expectErrorWith(t, publishTo(t, b, "orders", m), text)
		must(t, publishTo(t, b, "orders", textMessage("next")))
		in.answer("next", nil)
	}
}

func (r rabbit) movedMessageNeedsAQueue(t *testing.T) {
	b, letter := r.corner(t).Connect(), &binder.Message{Body: []byte("letter"), Moved: true}
	must(t, publishTo(t, b, "orders", textMessage("for nobody")))
	for range 100 {
		expectErrorWith(t, publishTo(t, b, "orders", letter), "no queue")
	}
	in := bindInbox(t, b, ordersFor("g"))
	must(t, publishTo(t, b, "orders", letter))
	in.answer("letter", nil)
}

func (r rabbit) deletedLayoutIsMadeAgain(t *testing.T) {
	b, ch := r.with("deletedWhenUnused", "true").open(t), r.channel(t)
	producer, err := b.BindProducer(t.Context(), binder.ProducerConfig{Destination: "fleeting"})
	must(t, err)
	for range 5 {
		must(t, ch.ExchangeDelete("fleeting", false, false))
		if errs := producer.PublishAll(t.Context(), numbers(0, 600)); errs != nil {
			t.Fatal(slices.Compact(errs))
		}
	}

	in := bindInbox(t, b, binder.ConsumerConfig{Destination: "fleeting", Group: "g"})
	_, err = ch.QueueDelete("g-fleeting", false, false, false)
	must(t, err)
	binarytest.Eventually(t, "the consumer is back", func() bool {
		must(t, producer.Publish(t.Context(), textMessage("again")))
		return len(in.arrived) > 0
	})
}

func (r rabbit) defaultQueueOutlastsItsBinder(t *testing.T) {
	first, config := r.open(t), binder.ConsumerConfig{Destination: "lasting", Group: "g"}
	bindInbox(t, first, config).close()
	must(t, first.Close(t.Context()))
	next := r.open(t)
	must(t, publishTo(t, next, "lasting", textMessage("while away")))
	bindInbox(t, next, config).answer("while away", nil)
}

func (r rabbit) daprsExchangeStaysAsItIs(t *testing.T) {
	b, ch := r.open(t), r.channel(t)
	declareAsDapr := func() { must(t, ch.ExchangeDeclare("shared", "fanout", true, true, false, false, nil)) }
	declareAsDapr()
	producer, err := b.BindProducer(t.Context(), binder.ProducerConfig{Destination: "shared"})
	must(t, err)
	must(t, ch.ExchangeDelete("shared", false, false))
	must(t, producer.Publish(t.Context(), textMessage("for nobody")))
	declareAsDapr()

	bindInbox(t, b, binder.ConsumerConfig{Destination: "shared", Group: "g"}).close()
	must(t, b.Close(t.Context()))
	must(t, ch.Publish("shared", "", false, false, amqp.Publishing{Body: []byte("while away")}))
	getFrom(t, ch, "g-shared")

	_, err = r.with("deletedWhenUnused", "false").open(t).BindProducer(t.Context(), binder.ProducerConfig{Destination: "shared"})
	expectErrorWith(t, err, "inequivalent arg 'auto_delete'")
}

func (r rabbit) daprsQueueLastsAsLongAsTheBinder(t *testing.T) {
	const parking = "kept" + binder.ParkedInfix + "g"
	ch := r.channel(t)
	must(t, ch.ExchangeDeclare("kept", "fanout", true, true, false, false, nil))
	_, err := ch.QueueDeclare("g-kept", true, true, false, false, amqp.Table{"x-queue-type": "classic", "x-single-active-consumer": true})
	must(t, err)
	b, config := r.open(t), binder.ConsumerConfig{Destination: "kept", Group: "g", Metadata: map[string]string{"singleActiveConsumer": "true"}}
	bindInbox(t, b, binder.ConsumerConfig{Destination: parking, Group: "g"}).close()
	must(t, publishTo(t, b, parking, &binder.Message{Body: []byte("parked"), Moved: true}))
	bindInbox(t, b, config).close()
	for _, next := range []binder.Binder{b, r.open(t)} {
		must(t, publishTo(t, b, "kept", textMessage("while away")))
		in := bindInbox(t, next, config)
		in.answer("while away", nil)
		if in.close(); next != b {
			must(t, next.Close(t.Context()))
		}
	}

	must(t, b.Close(t.Context()))
	if d := getFrom(t, ch, "g-"+parking); string(d.Body) != "parked" {
		t.Errorf("got %q", d.Body)
	}
	binarytest.Eventually(t, "the queue is deleted", func() bool {
		_, err := ch.QueueDeclarePassive("g-kept", true, true, false, false, nil)
		return err != nil
	})
}

func (r rabbit) quorumQueueOutlastsHandBacks(t *testing.T) {
	b, config := r.corner(t).Connect(), ordersFor("g")
	config.Metadata = map[string]string{"queueType": "quorum"}
	in := bindInbox(t, b, config)
	must(t, publishTo(t, b, "orders", textMessage("order")))
	for range 50 {
		in.answer("order", binder.ErrHandedBack)
	}
	if d := in.answer("order", nil); d.Attempt != 1 {
		t.Errorf("it is attempt %d", d.Attempt)
	}
}

func (r rabbit) failureIsKeptWithoutARetryQueue(t *testing.T) {
	const delay = 200 * time.Millisecond
	b := r.with("username", "narrow", "password", "narrow").corner(t).Connect()
	in := bindInbox(t, b, ordersFor("g"))
	must(t, publishTo(t, b, "orders", textMessage("order")))
	start := time.Now()
	in.answer("order", binder.RetryAfter(delay, errHandler))
	if in.answer("order", nil); time.Since(start) < delay {
		t.Errorf("it came back after %v", time.Since(start))
	}
}

func (r rabbit) differentLayoutIsRefused(t *testing.T) {
	must(t, r.channel(t).ExchangeDeclare("taken", "direct", true, false, false, false, nil))
	b := r.open(t)
	_, err := b.BindProducer(t.Context(), binder.ProducerConfig{Destination: "taken"})
	expectErrorWith(t, err, "inequivalent arg 'type'")
	_, err = b.BindConsumer(t.Context(), binder.ConsumerConfig{Destination: "taken", Group: "g"}, nil)
	expectErrorWith(t, err, "inequivalent arg 'type'")
}
