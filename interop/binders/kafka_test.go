//go:build interop

package binders

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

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
		Metadata: map[string]string{"brokers": address, "authType": "none", "initialOffset": "oldest", "sessionTimeout": "6s", "heartbeatInterval": "300ms"},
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
	conform(t, k.broker)
}
