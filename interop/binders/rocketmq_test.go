//go:build interop

package binders

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
	"example.com/tribus/internal/rocketmqclient"
)

const rocketMQUser, rocketMQPassword = "billing", "not a secret"

// startRocketMQServer starts a NameServer or a broker.
func startRocketMQServer(t *testing.T, class, heap string, ready func() bool, settings ...string) *server {
	classpath, err := os.ReadFile(tool(t, "rocketmq.classpath"))
	must(t, err)
	home := t.TempDir()
	config := filepath.Join(home, "server.conf")
	must(t, os.WriteFile(config, []byte("bindAddress=127.0.0.1\n"+strings.Join(settings, "\n")), 0o600))
	return startServer(t, func() *exec.Cmd {
		cmd := exec.Command("java", "-Xmx"+heap, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Duser.home="+home, "-Djava.io.tmpdir="+home,
			"--add-opens=java.base/java.nio=ALL-UNNAMED", "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED", "--add-exports=java.base/jdk.internal.ref=ALL-UNNAMED",
			// An ordered consumer that is killed keeps its queues for this long, and not for a minute.
			"-Drocketmq.broker.rebalance.lockMaxLiveTime=20000",
			"-cp", string(classpath), "org.apache.rocketmq."+class, "-c", config)
		cmd.Env = append(os.Environ(), "ROCKETMQ_HOME="+home)
		return cmd
	}, ready)
}

// portWithVIPChannel returns a port for a broker, which also listens two below it.
func portWithVIPChannel(t *testing.T) string {
	for taken := map[int]bool{}; ; {
		port, err := strconv.Atoi(freePort(t))
		must(t, err)
		if taken[port] = true; taken[port-2] {
			return strconv.Itoa(port)
		}
	}
}

// rocketMQBroker wants credentials, and is reached over TLS with a certificate of its own making.
func rocketMQBroker(t *testing.T) broker {
	nameServerPort := freePort(t)
	nameServer := loopback(nameServerPort)
	startRocketMQServer(t, "namesrv.NamesrvStartup", "128m", listening(nameServerPort), "listenPort="+nameServerPort)

	client := rocketmqclient.New(rocketmqclient.Config{NameServers: []string{nameServer}}, nil)
	t.Cleanup(client.Close)
	registered := func() bool {
		route, _ := client.Route(t.Context(), "TBW102")
		return len(route.Queues) > 0
	}
	port := portWithVIPChannel(t)
	s := startRocketMQServer(t, "broker.BrokerStartup", "512m", registered,
		"listenPort="+port, "namesrvAddr="+nameServer, "brokerName=broker-a", "brokerIP1=127.0.0.1", "haListenPort="+freePort(t),
		"brokerFastFailureEnable=false", "enablePropertyFilter=true", "mappedFileSizeCommitLog=67108864", "mappedFileSizeConsumeQueue=600000",
		"transactionTimeOut=1000", "transactionCheckInterval=5000", "transactionOpBatchInterval=100", "transactionCheckMax=600",
		"authenticationEnabled=true", "authenticationMetadataProvider=org.apache.rocketmq.auth.authentication.provider.LocalAuthenticationMetadataProvider",
		fmt.Sprintf(`initAuthenticationUser={"username":%q,"password":%q}`, rocketMQUser, rocketMQPassword),
		fmt.Sprintf(`innerClientAuthenticationCredentials={"accessKey":%q,"secretKey":%q}`, rocketMQUser, rocketMQPassword))
	return broker{
		Type: "pubsub.rocketmq", Server: s,
		Metadata: map[string]string{
			"nameServer": "localhost:" + nameServerPort, "accessKey": rocketMQUser, "secretKey": rocketMQPassword, "enableTLS": "true", "skipVerify": "true",
		},
		Subject: bindertest.Subject{Lease: 3 * time.Second, Except: map[string]string{
			"FailureHoldsUpOnlyItsKey":              "order is kept by queue, so a failure holds up every key of its queue",
			"GroupKeepsItsPlaceWhenItsOrderChanges": "a message that is in the retry topic no longer holds up its key",
		}},
	}
}

func TestRocketMQ(t *testing.T) {
	t.Parallel()
	b := rocketMQBroker(t)
	t.Run("WrongPasswordIsRefused", func(t *testing.T) {
		stranger := b
		stranger.Metadata = maps.Clone(b.Metadata)
		stranger.Metadata["secretKey"] = "a guess"
		must(t, ordersProducer(t, b.open(t)).Publish(t.Context(), &binder.Message{}))
		refused := stranger.open(t)
		_, consumeErr := refused.BindConsumer(t.Context(), ordersFor("g"), nil)
		errs := []error{ordersProducer(t, refused).Publish(t.Context(), &binder.Message{}), consumeErr}
		if slices.ContainsFunc(errs, func(err error) bool { return err == nil || !strings.Contains(err.Error(), "signature") }) {
			t.Errorf("got %v", errs)
		}
	})
	t.Run("Mirror", func(t *testing.T) {
		halfFinishedGroupMovesToTribus(t, strings.Replace(b.Metadata["nameServer"], "localhost", "127.0.0.1", 1))
	})
	conform(t, b)
}
