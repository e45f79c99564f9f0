package grpc

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
)

func TestUnackedMessageComesBackAfterItsInvisibleTime(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		c.send(c.message("a"), c.message("b"))
		first := c.receive("a b")
		c.ack(first[1])
		start := time.Now()
		again := c.receive("a", waiting(maxWait))[0]
		if waited := time.Since(start); waited != 10*time.Second {
			h.Fatalf("it came back after %v", waited)
		}
		c.expectAttempt(again, 2)
		h.expect(c.tryAck(handleOf(first[0])).Status, pb.Code_INVALID_RECEIPT_HANDLE)
		c.ack(again, again)
		c.receive("", waiting(maxWait))
	})
}

func TestReceiveWaitsForItsTopicAndMessage(t *testing.T) {
	inBubble(t, func(h *harness) {
		c, start := h.dial("c"), time.Now()
		time.AfterFunc(3*time.Second, func() { c.send(c.message("a")) })
		c.receive("a", waiting(maxWait))
		if waited := time.Since(start); waited != 3*time.Second {
			h.Fatalf("waited %v", waited)
		}
	})
}

func TestWaitFitsTheCall(t *testing.T) {
	inBubble(t, func(h *harness) {
		for _, test := range []struct{ asked, deadline, requestTimeout, want time.Duration }{
			{10 * time.Second, 13 * time.Second, time.Minute, 10 * time.Second},
			{0, 13 * time.Second, 0, 11500 * time.Millisecond},
			{0, 20 * time.Second, 10 * time.Second, 15 * time.Second},
			{time.Minute, time.Hour, 0, maxWait},
			{5 * time.Second, time.Second, 0, time.Second / 2},
		} {
			c, start := h.dial("c"), time.Now()
			settings := c.subscribing("*")
			settings.RequestTimeout = durationpb.New(test.requestTimeout)
			c.open(settings)
			ctx, cancel := context.WithTimeout(c.ctx, test.deadline)
			c.ctx = ctx
			c.receive("", waiting(test.asked))
			cancel()
			if waited := time.Since(start); waited != test.want {
				h.Errorf("%+v: waited %v", test, waited)
			}
		}
	})
}

func TestBadReceivesAreRefused(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		for _, test := range []struct {
			option receiveOption
			code   pb.Code
			text   string
		}{
			{invisibleFor(minInvisible - 1), pb.Code_ILLEGAL_INVISIBLE_TIME, "the invisibleTime is too small"},
			{invisibleFor(maxInvisible + 1), pb.Code_ILLEGAL_INVISIBLE_TIME, "the invisibleTime is too large"},
			{atMost(0), pb.Code_BAD_REQUEST, "batch_size"},
			{filtered(pb.FilterType_SQL, "a >"), pb.Code_ILLEGAL_FILTER_EXPRESSION, ""},
			{func(r *pb.ReceiveMessageRequest) { r.Group = nil }, pb.Code_ILLEGAL_CONSUMER_GROUP, "group"},
			{func(r *pb.ReceiveMessageRequest) { r.MessageQueue = nil }, pb.Code_ILLEGAL_TOPIC, "topic"},
		} {
			if status, _ := c.tryReceive(test.option); status.Code != test.code || !strings.Contains(status.Message, test.text) {
				h.Errorf("got %v, want %v with %q", status, test.code, test.text)
			}
		}
		h.putGroup(func(g *model.GroupSettings) { g.ConsumeEnabled = false })
		status, _ := c.tryReceive()
		h.expect(status, pb.Code_FORBIDDEN)
	})
}

func TestBatchesAreBounded(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		for i := range maxBatchMessages + 1 {
			c.send(c.message(strconv.Itoa(i)))
		}
		large := c.message("large")
		large.Body = make([]byte, model.MaxBodyBytes)
		c.send(large, c.message("small"))
		for _, want := range []int{maxBatchMessages, 1, 1, 1} {
			if _, got := c.tryReceive(atMost(100_000)); len(got) != want {
				h.Fatalf("got %d messages, want %d", len(got), want)
			}
		}
	})
}

func TestFilters(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		dear := c.message("dear", tagged("y"))
		dear.UserProperties = map[string]string{"price": "30"}
		c.send(c.message("x", tagged("x")), dear, c.message("none"))
		c.receive("x dear", filtered(pb.FilterType_TAG, "x || y"))
		c.group = &pb.Resource{Name: "other"}
		c.receive("dear", filtered(pb.FilterType_SQL, "price > 20"))
	})
}

func TestNoMemberLosesMessagesToAnothersFilter(t *testing.T) {
	inBubble(t, func(h *harness) {
		x, y := h.dial("x"), h.dial("y")
		x.open(x.subscribing("x"))
		y.open(y.subscribing("y"))
		x.send(x.message("z", tagged("z")), x.message("y", tagged("y")), x.message("x", tagged("x")))
		x.receive("", filtered(pb.FilterType_TAG, "x"))
		y.expectAttempt(y.receive("y", filtered(pb.FilterType_TAG, "y"))[0], 1)
		x.receive("x", filtered(pb.FilterType_TAG, "x"))
	})
}

func TestChangedFilterDoesNotWaitForTheOldOne(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		c.open(c.subscribing("old"))
		c.send(c.message("old", tagged("old")), c.message("new", tagged("new")))
		c.receive("new", filtered(pb.FilterType_TAG, "new"))
	})
}

func TestOrderlyGroupHoldsBackOnlyTheSameMessageGroup(t *testing.T) {
	inBubble(t, func(h *harness) {
		h.putGroup(func(g *model.GroupSettings) { g.Orderly = true })
		c := h.dial("c")
		for _, body := range []string{"a1", "a2", "a3", "a4", "b1"} {
			c.send(c.message(body, inGroup(body[:1])))
		}
		run := c.receive("a1 a2 a3", atMost(3))
		c.ack(c.receive("b1")...)
		c.ack(run[1:]...)
		c.receive("")

		// What followed a failed message comes again with it.
		c.ack(c.receive("a1 a2 a3", atMost(3), waiting(maxWait))...)
		c.receive("a4")
	})
}

func TestShutdownEndsWaitsAndSessions(t *testing.T) {
	inBubble(t, func(h *harness) {
		c, start := h.dial("c"), time.Now()
		c.open(c.subscribing("*"))
		silent, err := h.listener.Dial()
		h.must(err)
		defer silent.Close()
		stopped := make(chan error)
		go func() {
			synctest.Wait()
			stopped <- h.server.Shutdown(context.Background())
		}()
		c.receive("", waiting(maxWait))
		h.must(<-stopped)
		if waited := time.Since(start); waited > time.Second || len(h.model.Consumers.Groups()) > 0 {
			h.Fatalf("stopped after %v, with the groups %v", waited, h.model.Consumers.Groups())
		}
	})
}

func TestFilterThatThereIsNoRoomForIsNotKept(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		c.open(c.subscribing("*"))
		var status *pb.Status
		for i := range 10 {
			c.topic = &pb.Resource{Name: fmt.Sprint("T", i)}
			status, _ = c.tryReceive(filtered(pb.FilterType_TAG, strings.Repeat("a", 32<<10)))
		}
		h.expect(status, pb.Code_INTERNAL_SERVER_ERROR)
		if len(h.model.Consumers.Of("G")) != 1 {
			h.Error("the consumer was put out of its group")
		}
		h.expect(call[pb.StatusResponse](c, "Heartbeat", new(pb.EmptyRequest)).Status, pb.Code_OK)
	})
}
