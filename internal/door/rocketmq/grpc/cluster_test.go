package grpc

import (
	"testing"
	"time"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
)

func TestClientsOfDifferentNodes(t *testing.T) {
	var nodes []*harness
	cores := brokertest.Cluster(t, 3)
	brokertest.AwaitSpread(t, cores...)
	for i, core := range cores {
		const soon = 50 * time.Millisecond
		h := serve(t, model.Options{Broker: core.Broker, FirstCheck: soon, CheckInterval: 4 * soon, MaxChecks: 255}, Options{})
		h.model.Advertise("", uint16(i+1))
		nodes = append(nodes, h)
	}
	deadline := time.Now().Add(remotingtest.Patience)
	for _, h := range nodes {
		for tick := time.Tick(10 * time.Millisecond); !h.model.HasMajority() || len(h.model.Layout().Others) < 2; <-tick {
			if time.Now().After(deadline) {
				t.Fatal("the nodes do not hear each other")
			}
		}
	}

	patiently := waiting(maxWait)
	for i := range nodes {
		a, b, c := nodes[i].dial("a"), nodes[(i+1)%3].dial("b"), nodes[(i+2)%3].dial("c")

		// A handle that one node has issued, and is renewing, is good at any other.
		session, _ := b.open(b.subscribing("*"))
		a.send(a.message("leased"))
		first := b.receive("leased", patiently, renewed)[0]
		a.expect(c.change(handleOf(first), 0).Status, pb.Code_OK)
		second := a.receive("leased", patiently, invisibleFor(time.Hour))[0]
		a.expectAttempt(second, 2)
		a.expect(a.tryAck(handleOf(first)).Status, pb.Code_INVALID_RECEIPT_HANDLE)
		c.ack(second)
		a.must(session.CloseSend())

		// Only a producer at another node is there to be asked, and its verdict is known at the third.
		id := a.send(a.message("half", transactional))[0].TransactionId
		session, _ = b.open(producing(b.topic))
		for question := new(pb.TelemetryCommand); question.GetRecoverOrphanedTransactionCommand().GetTransactionId() != id; {
			a.must(session.RecvMsg(question))
		}
		a.expect(b.end(id, pb.TransactionResolution_COMMIT), pb.Code_OK)
		a.expect(c.end(id, pb.TransactionResolution_COMMIT), pb.Code_OK)
		a.expect(a.end(id, pb.TransactionResolution_ROLLBACK), pb.Code_INVALID_TRANSACTION_ID)
		a.ack(c.receive("half", patiently, invisibleFor(time.Hour))...)
		a.must(session.CloseSend())
	}
}
