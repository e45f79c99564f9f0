//go:build !race

package rocketmq

import (
	"net/netip"
	"strings"
	"testing"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// longTopic is too long for the compiler to convert on the stack.
var longTopic = strings.Repeat("T", 100)

func (h *harness) detachedConn() *conn {
	host := netip.MustParseAddrPort("127.0.0.1:1")
	return &conn{server: h.server, bornHost: host, storeHost: host}
}

func TestSendAllocatesNothing(t *testing.T) {
	h := start(t)
	h.topic(longTopic, 1)
	c, cm := h.detachedConn(), &commit{batch: h.broker.NewBatch()}
	var cmd remoting.Command
	_, err := cmd.Decode(h.dial().Request(remoting.SendMessageV2, fields{"b": longTopic, "e": 0, "i": "TAGS\x01a\x02UNIQ_KEY\x01k\x02WAIT\x01true"}, "body"))
	must(t, err)
	results := make([]broker.Result, 1)
	expectEqual(t, "allocations", testing.AllocsPerRun(1000, func() {
		c.destination.Stored = nil
		r := awaitedRequest{header: cmd.Header}
		r.send, err = c.addSend(cm, &cmd)
		cm.answers = cm.answers[:0]
		cm.appendAnswer(&r, results, c.storeHost)
	}), 0)
	must(t, err)
}

func TestPullAllocatesNothingForEachMessage(t *testing.T) {
	h := start(t)
	const messages = 500
	h.dial().send(fields{"topic": longTopic, "batch": true}, strings.Repeat(batchOf(plainMessage("a")), messages))
	c, buffers := h.detachedConn(), new(pullBuffers)
	q, err := h.server.queue(queueName{longTopic, 0})
	must(t, err)
	var result pullResult
	allocations := testing.AllocsPerRun(100, func() {
		result, err = c.scan(&q, &pull{maxMessages: messages, maxBytes: maxPullBytes}, nil, buffers)
	})
	must(t, err)
	if result.resumeAt != messages || allocations > messages/50 {
		t.Errorf("%v allocations for %d messages", allocations, result.resumeAt)
	}
}
