// The Go client races with itself when it stops.

//go:build !race

package e2e

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/rocketmq-client-go/v2/consumer"
	"github.com/apache/rocketmq-client-go/v2/primitive"
	"github.com/apache/rocketmq-client-go/v2/producer"

	"example.com/tribus/internal/binarytest"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

// The Go client asks for routes every 30 seconds, so the producer here goes on with one that names the
// dead node, and the consumer starts afterwards.
func TestRocketMQOutlivesItsMaster(t *testing.T) {
	t.Parallel()
	cluster := binarytest.StartCluster(t, 3)
	awaitBrokers := func() {
		var addresses []string
		for id, address := range cluster.Addresses("rocketmq") {
			addresses = append(addresses, strconv.Quote(strconv.Itoa(id))+":"+strconv.Quote(address))
		}
		for _, address := range cluster.Addresses("nameserver") {
			names := remotingtest.Dial(t, address)
			binarytest.Eventually(t, "each NameServer lists the running nodes", func() bool {
				return strings.Contains(names.Call(remoting.GetBrokerClusterInfo, nil, "").Body, "{"+strings.Join(addresses, ",")+"}")
			})
		}
	}
	awaitBrokers()

	p, err := producer.NewDefaultProducer(producer.WithNameServer(cluster.Addresses("nameserver")), producer.WithGroupName("P"),
		producer.WithInstanceName(cluster.Nodes[0].PeerAddress), producer.WithSendMsgTimeout(binarytest.Patience))
	must(t, err)
	must(t, p.Start())
	defer func() { _ = p.Shutdown() }()
	const each = 24
	send := func(n int) error {
		_, err := p.SendSync(t.Context(), primitive.NewMessage("orders", []byte(strconv.Itoa(n))))
		return err
	}
	for n := range each {
		must(t, send(n))
	}

	cluster.Nodes[0].Kill()
	binarytest.Eventually(t, "the topic has a leader", func() bool { return send(each) == nil })
	for n := range each {
		must(t, send(each+n))
	}

	awaitBrokers()
	c, err := consumer.NewPushConsumer(consumer.WithNameServer(cluster.Addresses("nameserver")), consumer.WithGroupName("G"),
		consumer.WithInstance(cluster.Nodes[1].PeerAddress))
	must(t, err)
	var received sync.Map
	must(t, c.Subscribe("orders", consumer.MessageSelector{}, func(_ context.Context, messages ...*primitive.MessageExt) (consumer.ConsumeResult, error) {
		received.Store(string(messages[0].Body), true)
		return consumer.ConsumeSuccess, nil
	}))
	must(t, c.Start())
	defer func() { _ = c.Shutdown() }()
	for n := range 2 * each {
		binarytest.Eventually(t, "message "+strconv.Itoa(n)+" has arrived", func() bool {
			_, found := received.Load(strconv.Itoa(n))
			return found
		})
	}
}
