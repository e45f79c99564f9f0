//go:build interop

package binders

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"example.com/tribus/binder"
	"example.com/tribus/binder/bindertest"
	"example.com/tribus/internal/binarytest"
)

// startRedis starts a server that keeps its data, with more settings if need be.
func startRedis(t *testing.T, port string, settings ...string) *server {
	dir := t.TempDir()
	args := append([]string{"--bind", "127.0.0.1", "--port", port, "--dir", dir, "--appendonly", "yes", "--save", ""}, settings...)
	return startServer(t, func() *exec.Cmd { return exec.Command(tool(t, "conda/bin/redis-server"), args...) }, listening(port))
}

func redisBroker(t *testing.T) broker {
	const lease = 2 * time.Second
	port := freePort(t)
	return broker{
		Type: "pubsub.redis", Server: startRedis(t, port), Subject: bindertest.Subject{Lease: lease},
		Metadata: map[string]string{"redisHost": loopback(port), "processingTimeout": lease.String(), "redeliverInterval": "200"},
	}
}

func TestRedis(t *testing.T) {
	t.Parallel()
	b := redisBroker(t)
	runTogether(t, map[string]func(*testing.T){
		"TLSAndCredentials":       redisTLSAndCredentials,
		"Sidecar":                 func(t *testing.T) { sidecarParksAndReplays(t, b) },
		"Cluster":                 redisCluster,
		"Sentinel":                redisSentinel,
		"DeletedGroupIsMadeAgain": func(t *testing.T) { redisDeletedGroupIsMadeAgain(t, b.corner(t)) },
		"TrimmedEntryIsForgotten": func(t *testing.T) { redisTrimmedEntryIsForgotten(t, b.with("maxLenApprox", "10").corner(t)) },
	})
	conform(t, b)
}

func redisClient(t *testing.T, address string) *goredis.Client {
	client := goredis.NewClient(&goredis.Options{Addr: address})
	t.Cleanup(func() { must(t, client.Close()) })
	return client
}

func redisTLSAndCredentials(t *testing.T) {
	port, authority := freePort(t), newAuthority(t)
	node, client := authority.issue(t, "redis"), authority.issue(t, "shop")
	// The user has only the commands that the manual lists.
	startRedis(t, port, strings.Fields("--port 0 --tls-port "+port+" --tls-cert-file "+node.CertFile+" --tls-key-file "+node.KeyFile+
		" --tls-ca-cert-file "+authority.CertFile+" --user default off --user shop on >secret ~*-orders +ping +select +xadd +xgroup +xreadgroup +xack +xpending +xclaim")...)
	b := broker{Type: "pubsub.redis", Metadata: map[string]string{
		"redisHost": "127.0.0.1", "redisPort": port, "redisDB": "3", "redisUsername": "shop", "redisPassword": "secret",
		"enableTLS": "true", "caCert": authority.Cert, "clientCert": client.Cert, "clientKey": client.Key,
	}}
	expectExchange(t, b)
	expectExchange(t, b.with("caCert", "", "insecureSkipTLSVerify", "true"))
	expectRefusal(t, b.with("caCert", ""), "certificate")
	expectRefusal(t, b.with("clientCert", "", "clientKey", ""), "cannot connect")
	expectRefusal(t, b.with("redisPassword", wrongSecret), "WRONGPASS")
}

// expectRetry has a message fail once, which takes every command that a consumer has.
func expectRetry(t *testing.T, b broker) {
	opened := b.corner(t).Connect()
	in := bindInbox(t, opened, ordersFor("g"))
	must(t, publishTo(t, opened, "orders", textMessage("flaky")))
	in.answer("flaky", binder.RetryAfter(0, errHandler))
	if d := in.answer("flaky", nil); d.Attempt != 2 {
		t.Errorf("it came again as attempt %d", d.Attempt)
	}
}

func redisCluster(t *testing.T) {
	ports, buses := []string{freePort(t), freePort(t)}, []string{freePort(t), freePort(t)}
	var nodes []*goredis.Client
	for i, port := range ports {
		startRedis(t, port, "--cluster-enabled", "yes", "--cluster-port", buses[i])
		nodes = append(nodes, redisClient(t, loopback(port)))
	}
	// The node that the component names has next to nothing, so the client must find the other.
	must(t, nodes[0].ClusterAddSlots(t.Context(), 0).Err())
	must(t, nodes[1].ClusterAddSlotsRange(t.Context(), 1, 16383).Err())
	must(t, nodes[0].Do(t.Context(), "cluster", "meet", "127.0.0.1", ports[1], buses[1]).Err())
	for _, node := range nodes {
		binarytest.Eventually(t, "the cluster is up", func() bool { return strings.Contains(node.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}
	expectRetry(t, broker{Type: "pubsub.redis", Metadata: map[string]string{"redisHost": loopback(ports[0]), "redisType": "cluster"}})
}

func redisSentinel(t *testing.T) {
	master, port := freePort(t), freePort(t)
	startRedis(t, master)
	config := writeFile(t, t.TempDir(), "sentinel.conf", "bind 127.0.0.1\nport "+port+"\nrequirepass secret\nsentinel monitor shop 127.0.0.1 "+master+" 1\n")
	startServer(t, func() *exec.Cmd { return exec.Command(tool(t, "conda/bin/redis-server"), config, "--sentinel") }, listening(port))
	expectRetry(t, broker{Type: "pubsub.redis", Metadata: map[string]string{
		"redisHost": loopback(port), "failover": "true", "sentinelMasterName": "shop", "sentinelPassword": "secret",
	}})
}

func redisDeletedGroupIsMadeAgain(t *testing.T, c corner) {
	b := c.Connect()
	in := bindInbox(t, b, ordersFor("g"))
	must(t, publishTo(t, b, "orders", textMessage("before")))
	running := in.hold("before")
	must(t, redisClient(t, c.Metadata["redisHost"]).Del(t.Context(), c.prefix+"orders").Err())
	running.verdict <- errHandler
	must(t, publishTo(t, b, "orders", textMessage("after")))
	in.answer("after", nil)
}

func redisTrimmedEntryIsForgotten(t *testing.T, c corner) {
	const count = 1000
	b, client := c.Connect(), redisClient(t, c.Metadata["redisHost"])
	config := ordersFor("g")
	config.Concurrency = 1
	in := bindInbox(t, b, config)
	must(t, publishTo(t, b, "orders", textMessage("old")))
	running := in.hold("old")
	got := newTally()
	got.consume(t, b, "g")
	must(t, errors.Join(ordersProducer(t, b).PublishAll(t.Context(), numbers(0, count))...))
	got.await(t, count-1, count)
	if length := client.XLen(t.Context(), c.prefix+"orders").Val(); length > count/4 {
		t.Errorf("the stream still has %d entries", length)
	}
	running.verdict <- binder.RetryAfter(0, errHandler)
	in.close()
	binarytest.Eventually(t, "nothing is pending", func() bool {
		pending, err := client.XPending(t.Context(), c.prefix+"orders", c.prefix+"g").Result()
		return err == nil && pending.Count == 0
	})
}
