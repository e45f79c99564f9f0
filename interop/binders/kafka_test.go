//go:build interop

package binders

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
)

// A kafkaServer is a cluster of one node, with a listener for each way to log in.
type kafkaServer struct {
	broker
	authority, client          *identity
	mutualAddress, saslAddress string
}

const kafkaProperties = `
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@%[1]s
controller.listener.names=CONTROLLER
listeners=CONTROLLER://%[1]s,PLAINTEXT://%[2]s,SSL://%[3]s,SASL_SSL://%[4]s
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
log.dirs=%[5]s
log.index.size.max.bytes=65536
log.cleaner.dedupe.buffer.size=2097152
num.partitions=2
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.heartbeat.interval.ms=500

ssl.keystore.type=PEM
ssl.keystore.location=%[6]s
ssl.truststore.type=PEM
ssl.truststore.location=%[7]s
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_shop="plain secret";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";
`

func startKafka(t *testing.T) kafkaServer {
	classpath, err := os.ReadFile(tool(t, "kafka.classpath"))
	must(t, err)
	java := func(args ...string) *exec.Cmd {
		return exec.Command("java", append([]string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
			"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", strings.TrimSpace(string(classpath))}, args...)...)
	}

	k := kafkaServer{authority: newAuthority(t), mutualAddress: loopback(freePort(t)), saslAddress: loopback(freePort(t))}
	k.client = k.authority.issue(t, "shop")
	dir, address, node := t.TempDir(), loopback(freePort(t)), k.authority.issue(t, "kafka")
	properties, keystore := filepath.Join(dir, "server.properties"), filepath.Join(dir, "node.pem")
	must(t, os.WriteFile(keystore, []byte(node.Key+node.Cert), 0o600))
	must(t, os.WriteFile(properties, fmt.Appendf(nil, kafkaProperties,
		loopback(freePort(t)), address, k.mutualAddress, k.saslAddress, filepath.Join(dir, "data"), keystore, k.authority.CertFile), 0o600))
	format := java("kafka.tools.StorageTool", "format", "--config", properties, "--cluster-id", "dHJpYnVzLWludGVyb3AtMQ",
		"--add-scram", "SCRAM-SHA-512=[name=shop,password=scram-secret]")
	if output, err := format.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	const lease = 2 * time.Second
	k.broker = broker{
		Type: "pubsub.kafka", Server: startServer(t, func() *exec.Cmd { return java("kafka.Kafka", properties) }, kafkaAnswers(t, address)),
		Metadata: map[string]string{"brokers": address, "authType": "none", "sessionTimeout": "6s", "heartbeatInterval": "300ms"},
		Subject: bindertest.Subject{
			Lease: lease, PlainNames: true, AddedHeaders: []string{"__key", "__topic", "__partition", "__offset", "__timestamp"},
		},
	}
	return k
}

// kafkaAnswers is true once there is a coordinator for groups, which comes last.
func kafkaAnswers(t *testing.T, address string) func() bool {
	return func() bool {
		client, err := kgo.NewClient(kgo.SeedBrokers(address))
		must(t, err)
		defer client.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		request := kmsg.NewPtrOffsetFetchRequest()
		request.Group = "probe"
		response, err := request.RequestWith(ctx, client)
		return err == nil && response.ErrorCode == 0
	}
}

func TestKafka(t *testing.T) {
	t.Parallel()
	k := startKafka(t)
	runTogether(t, map[string]func(*testing.T){
		"TLSAndCredentials":    func(t *testing.T) { kafkaTLSAndCredentials(t, k) },
		"Sidecar":              func(t *testing.T) { sidecarParksAndReplays(t, k.with("initialOffset", "newest")) },
		"NewestStartsAtTheEnd": func(t *testing.T) { kafkaNewestStartsAtTheEnd(t, k.with("initialOffset", "newest").corner(t)) },
		"BadPublishIsRefused": func(t *testing.T) {
			kafkaBadPublishIsRefused(t, k.with("maxMessageBytes", "2048", "compression", "zstd").corner(t))
		},
		"StuckPartitionWaitsAlone": func(t *testing.T) { kafkaStuckPartitionWaitsAlone(t, k.corner(t)) },
	})
	conform(t, k.broker)
}

func kafkaTLSAndCredentials(t *testing.T, k kafkaServer) {
	mutual := k.with("brokers", k.mutualAddress, "authType", "mtls", "caCert", k.authority.Cert, "clientCert", k.client.Cert, "clientKey", k.client.Key)
	expectExchange(t, mutual)
	expectRefusal(t, mutual.with("caCert", ""), "certificate")
	expectRefusal(t, mutual.with("authType", "certificate", "clientCert", "", "clientKey", ""), "cannot connect")

	plain := k.with("brokers", k.saslAddress, "authType", "password", "caCert", k.authority.Cert, "saslUsername", "shop", "saslPassword", "plain secret")
	expectExchange(t, plain)
	expectExchange(t, plain.with("saslMechanism", "SHA-512", "saslPassword", "scram-secret", "caCert", "", "skipVerify", "true"))
	expectRefusal(t, plain.with("saslPassword", wrongSecret), "SASL_AUTHENTICATION_FAILED")

	// Unless it is told of an issuer, Kafka takes tokens that have no signature.
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, secret, _ := r.BasicAuth(); secret != "secret" || r.FormValue("scope") != "kafka" {
			http.Error(w, "who is that?", http.StatusUnauthorized)
			return
		}
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub":"shop","iat":%d,"exp":%d}`, time.Now().Unix()-1, time.Now().Unix()+3600)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"%s.%s.","expires_in":3600}`, encode([]byte(`{"alg":"none"}`)), encode(claims))
	}))
	t.Cleanup(issuer.Close)
	oidc := plain.with("authType", "oidc", "oidcTokenEndpoint", issuer.URL, "oidcClientID", "shop", "oidcClientSecret", "secret", "oidcScopes", "kafka")
	expectExchange(t, oidc)
	expectRefusal(t, oidc.with("oidcClientSecret", wrongSecret), "401")
}

func kafkaNewestStartsAtTheEnd(t *testing.T, c corner) {
	b := c.Connect()
	must(t, publishTo(t, b, "orders", textMessage("before", "partitionNumber", "0")))
	bindInbox(t, b, ordersFor("g")).close()
	must(t, publishTo(t, b, "orders", textMessage("while away", "partitionNumber", "0")))
	config := ordersFor("g")
	config.Concurrency = 1
	bindInbox(t, b, config).answer("while away", nil)

	config.Group, config.Metadata = "audit", map[string]string{"initialOffset": "oldest"}
	bindInbox(t, b, config).answer("before", nil)
}

func kafkaBadPublishIsRefused(t *testing.T, c corner) {
	b := c.Connect()
	expectErrorWith(t, publishTo(t, b, "orders", textMessage(strings.Repeat("x", 4096))), "MESSAGE_TOO_LARGE")
	expectErrorWith(t, publishTo(t, b, "orders", textMessage("", "partitionNumber", "2")), "partition")
	expectErrorWith(t, publishTo(t, b, "orders", textMessage("", "valueSchemaType", "Avro")), "valueSchemaType")
	_, err := b.BindProducer(t.Context(), binder.ProducerConfig{Destination: "orders/eu"})
	expectErrorWith(t, err, "cannot be a Kafka topic")

	in := bindInbox(t, b, ordersFor("g"))
	must(t, publishTo(t, b, "orders", textMessage("sound")))
	in.answer("sound", nil)
}

// More waits behind one key than a consumer holds, so its partition must pause and resume.
func kafkaStuckPartitionWaitsAlone(t *testing.T, c corner) {
	const count, size = 80, 256 << 10
	b, config := c.Connect(), ordersFor("g")
	config.Ordered = true
	send := func(partition, body string) {
		m := textMessage(body, "partitionNumber", partition)
		m.Key = partition
		must(t, publishTo(t, b, "orders", m))
	}
	padded := func(n int) string { return strconv.Itoa(n) + strings.Repeat(" ", size) }

	in := bindInbox(t, b, config)
	send("0", "head")
	head := in.hold("head")
	for n := range count {
		send("0", padded(n))
	}
	send("1", "elsewhere")
	in.answer("elsewhere", nil)
	head.verdict <- nil
	for n := range count {
		in.answer(padded(n), nil)
	}
}
