package grpc

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
)

func TestExpiredHandleIsRefusedBeforeAnyRedelivery(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		c.send(c.message("a"))
		handle := handleOf(c.receive("a")[0])
		time.Sleep(10 * time.Second)
		if status := c.tryAck(handle).Status; status.Code != pb.Code_INVALID_RECEIPT_HANDLE || !strings.Contains(status.Message, "INVALID_RECEIPT_HANDLE") {
			h.Fatal(status)
		}
		h.expect(c.change(handle, time.Minute).Status, pb.Code_INVALID_RECEIPT_HANDLE)
		c.receive("a")
	})
}

func TestChangeSupersedesAHandle(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		c.send(c.message("a"))
		old := handleOf(c.receive("a")[0])
		changed := c.change(old, time.Minute)
		h.expect(changed.Status, pb.Code_OK)
		h.expect(c.tryAck(old).Status, pb.Code_INVALID_RECEIPT_HANDLE)
		if refused := c.change(changed.ReceiptHandle, maxInvisible+1); refused.Status.Code != pb.Code_ILLEGAL_INVISIBLE_TIME || refused.ReceiptHandle != changed.ReceiptHandle {
			h.Fatal(refused)
		}
		c.receive("", waiting(maxWait))
		h.expect(c.tryAck(changed.ReceiptHandle).Status, pb.Code_OK)
		h.expect(c.change(changed.ReceiptHandle, time.Minute).Status, pb.Code_INVALID_RECEIPT_HANDLE)
	})
}

func TestHandleServesOnlyItsOwnGroup(t *testing.T) {
	inBubble(t, func(h *harness) {
		c, other := h.dial("c"), h.dial("other")
		other.group = &pb.Resource{Name: "other"}
		c.send(c.message("a"))
		mine, theirs := handleOf(c.receive("a")[0]), handleOf(other.receive("a")[0])
		response := c.tryAck(theirs, "", "?", mine+"AAAA", mine)
		h.expect(response.Status, pb.Code_MULTIPLE_RESULTS)
		for _, entry := range response.Entries[:4] {
			h.expect(entry.Status, pb.Code_INVALID_RECEIPT_HANDLE)
		}
		h.expect(response.Entries[4].Status, pb.Code_OK)
		c.group = &pb.Resource{Name: "unknown"}
		h.expect(c.tryAck(mine).Status, pb.Code_INVALID_RECEIPT_HANDLE)
		h.expect(c.tryAck().Status, pb.Code_BAD_REQUEST)
	})
}

func TestDeadLetters(t *testing.T) {
	for name, fail := range map[string]func(*client){
		"attempts run out": func(c *client) {
			for range 2 {
				c.expect(c.change(handleOf(c.receive("a")[0]), 0).Status, pb.Code_OK)
			}
		},
		"forwarded": func(c *client) {
			r := &pb.ForwardMessageToDeadLetterQueueRequest{Topic: c.topic, Group: c.group, ReceiptHandle: handleOf(c.receive("a")[0])}
			for range 2 {
				c.expect(call[pb.StatusResponse](c, "ForwardMessageToDeadLetterQueue", r).Status, pb.Code_OK)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(h *harness) {
				h.putGroup(func(g *model.GroupSettings) { g.RetryMaxTimes = 1 })
				c := h.dial("c")
				c.send(c.message("a", tagged("tag")))
				fail(c)
				c.receive("", waiting(maxWait))

				c.topic, c.group = &pb.Resource{Name: "%DLQ%G"}, &pb.Resource{Name: "repair"}
				letter := c.receive("a")[0].SystemProperties
				if origin := letter.DeadLetterQueue; origin.GetTopic() != "T" || origin.GetMessageId() != "a" || letter.GetTag() != "tag" {
					h.Errorf("the dead letter is %v", letter)
				}
				if topic, _ := h.model.Topic("%DLQ%G"); topic.WriteQueues != 1 {
					h.Errorf("its topic has %d queues", topic.WriteQueues)
				}
			})
		})
	}
}

// holding returns a push consumer that has received one message.
func holding(h *harness, options ...receiveOption) (*client, *pb.Message) {
	c := h.dial("holder")
	c.open(c.subscribing("*"))
	c.send(c.message("a"))
	return c, c.receive("a", append(options, renewed)...)[0]
}

func TestLeaseIsRenewedWhileItsConsumerIsThere(t *testing.T) {
	inBubble(t, func(h *harness) {
		c, m := holding(h)
		c.idle(10 * time.Minute)
		h.dial("other").receive("")
		c.ack(m)
		c.idle(2 * model.RenewedLease)
		c.receive("")
	})
}

func TestRenewalEnds(t *testing.T) {
	for name, end := range map[string]func(*client, *pb.Message){
		"the connection closes": func(c *client, _ *pb.Message) {
			c.must(c.conn.Close())
			time.Sleep(model.RenewedLease)
		},
		"the client reconnects": func(c *client, _ *pb.Message) {
			c.must(c.conn.Close())
			c = c.dial("holder")
			c.open(c.subscribing("*"))
			c.idle(model.RenewedLease)
		},
		"heartbeats stop": func(c *client, _ *pb.Message) { time.Sleep(c.model.MemberLifetime + model.RenewedLease) },
		"the client terminates": func(c *client, _ *pb.Message) {
			c.expect(call[pb.StatusResponse](c, "NotifyClientTermination", new(pb.EmptyRequest)).Status, pb.Code_OK)
			time.Sleep(time.Second)
		},
		"the client asks for a retry": func(c *client, m *pb.Message) {
			c.expect(c.change(handleOf(m), 20*time.Second).Status, pb.Code_OK)
			c.expect(c.tryAck(handleOf(m)).Status, pb.Code_INVALID_RECEIPT_HANDLE)
			c.idle(20 * time.Second)
		},
		"three hours pass": func(c *client, _ *pb.Message) { c.idle(3*time.Hour + model.RenewedLease) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(h *harness) {
				c, m := holding(h)
				c.idle(2 * model.RenewedLease)
				end(c, m)
				other := h.dial("other")
				other.expectAttempt(other.receive("a")[0], 2)
				h.expect(other.tryAck(handleOf(m)).Status, pb.Code_INVALID_RECEIPT_HANDLE)
			})
		})
	}
}

func TestRepeatedReceiveGetsWhatItMissed(t *testing.T) {
	attempt := func(id string) receiveOption { return func(r *pb.ReceiveMessageRequest) { r.AttemptId = id } }
	inBubble(t, func(h *harness) {
		c, _ := holding(h, attempt("1"))
		c.receive("a", renewed, attempt("1"))
		c.receive("", renewed, attempt("2"))
	})
}

func TestHandlesAndAcksSurvivePowerLoss(t *testing.T) {
	inBubble(t, func(h *harness) {
		c, renewedMessage := holding(h)
		c.send(c.message("b"), c.message("c"), c.message("d"))
		plain := c.receive("b c d", invisibleFor(5*time.Minute))
		c.ack(plain[0])
		c.idle(2 * model.RenewedLease)
		synctest.Wait()

		c = startOn(h.T, h.disk.PowerLoss(1), Options{}).dial("holder")
		c.receive("")
		c.ack(renewedMessage, plain[1])
		time.Sleep(5 * time.Minute)
		c.expectAttempt(c.receive("d")[0], 2)
	})
}
