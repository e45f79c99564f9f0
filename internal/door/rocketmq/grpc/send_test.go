package grpc

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
)

func due(at time.Time) func(*pb.SystemProperties) {
	return func(s *pb.SystemProperties) {
		s.DeliveryTimestamp, s.MessageType = timestamppb.New(at), pb.MessageType_DELAY
	}
}

func compress[Writer io.WriteCloser](newWriter func(io.Writer) Writer, plain []byte) []byte {
	var out bytes.Buffer
	w := newWriter(&out)
	_, _ = w.Write(plain)
	_ = w.Close()
	return out.Bytes()
}

func TestMessageArrivesAsItWasSent(t *testing.T) {
	inBubble(t, func(h *harness) {
		c, born := h.dial("c"), time.UnixMilli(1_700_000_000_123)
		sent := c.message("abc", tagged("标签"), inGroup("order-1"), func(s *pb.SystemProperties) {
			s.Keys, s.BornHost, s.BornTimestamp, s.TraceContext = []string{"键", "k2"}, "shop-3", timestamppb.New(born), new("00-trace")
		})
		sent.UserProperties = map[string]string{"城市": "杭州"}
		c.send(sent)
		m := c.receive("abc")[0]
		s := m.SystemProperties
		if s.MessageId != "abc" || s.GetTag() != "标签" || !slices.Equal(s.Keys, []string{"键", "k2"}) || s.GetMessageGroup() != "order-1" ||
			s.MessageType != pb.MessageType_FIFO || s.BornHost != "shop-3" || !s.BornTimestamp.AsTime().Equal(born) || s.GetTraceContext() != "00-trace" ||
			s.BodyDigest.Checksum != "900150983CD24FB0D6963F7D28E17F72" || s.GetDeliveryAttempt() != 1 {
			h.Errorf("got %v", s)
		}
		if want := map[string]string{"城市": "杭州", "__SHARDINGKEY": "order-1", "TRACE_CONTEXT": "00-trace"}; !maps.Equal(m.UserProperties, want) {
			h.Errorf("got %v", m.UserProperties)
		}
	})
}

func TestLimitsOfAMessage(t *testing.T) {
	properties := func(count, valueBytes int) map[string]string {
		all := map[string]string{}
		for i := range count {
			all[strconv.Itoa(i)] = strings.Repeat("v", valueBytes)
		}
		return all
	}
	type (
		m = *pb.Message
		s = *pb.SystemProperties
	)
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		for i, test := range []struct {
			code   pb.Code
			change func(m, s)
		}{
			{pb.Code_OK, func(m m, _ s) {
				m.Body, m.UserProperties = make([]byte, model.MaxBodyBytes), properties(1, maxUserBytes-1)
			}},
			{pb.Code_OK, func(m m, _ s) { m.UserProperties = properties(maxUserProperties, 1) }},
			{pb.Code_OK, func(_ m, s s) { due(time.Now().Add(model.MaxDelay))(s) }},
			{pb.Code_MESSAGE_BODY_TOO_LARGE, func(m m, _ s) { m.Body = make([]byte, model.MaxBodyBytes+1) }},
			{pb.Code_MESSAGE_BODY_TOO_LARGE, func(m m, s s) {
				m.Body, s.BodyEncoding = compress(gzip.NewWriter, make([]byte, model.MaxBodyBytes+1)), pb.Encoding_GZIP
			}},
			{pb.Code_MESSAGE_CORRUPTED, func(m m, s s) { m.Body, s.BodyEncoding = []byte("\x1F\x8Bx"), pb.Encoding_GZIP }},
			{pb.Code_BAD_REQUEST, func(_ m, s s) { s.BodyEncoding = pb.Encoding_GZIP }},
			{pb.Code_MESSAGE_PROPERTIES_TOO_LARGE, func(m m, _ s) { m.UserProperties = properties(maxUserProperties+1, 1) }},
			{pb.Code_MESSAGE_PROPERTIES_TOO_LARGE, func(m m, s s) { m.UserProperties, s.Keys = properties(1, maxUserBytes-1), []string{"k"} }},
			{pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, func(m m, _ s) { m.UserProperties = map[string]string{"UNIQ_KEY": "x"} }},
			{pb.Code_ILLEGAL_MESSAGE_PROPERTY_KEY, func(m m, _ s) { m.UserProperties = map[string]string{"a": "\x02DELAY\x013"} }},
			{pb.Code_ILLEGAL_MESSAGE_TAG, func(_ m, s s) { s.Tag = new("a|b") }},
			{pb.Code_ILLEGAL_MESSAGE_TAG, func(_ m, s s) { s.Tag = new(" ") }},
			{pb.Code_ILLEGAL_MESSAGE_KEY, func(_ m, s s) { s.Keys = []string{"k", "\x00"} }},
			{pb.Code_ILLEGAL_MESSAGE_GROUP, func(_ m, s s) { s.MessageGroup = new(strings.Repeat("g", 64)) }},
			{pb.Code_ILLEGAL_MESSAGE_ID, func(m m, _ s) { m.SystemProperties = nil }},
			{pb.Code_ILLEGAL_MESSAGE_ID, func(_ m, s s) { s.MessageId = "a\x02" }},
			{pb.Code_BAD_REQUEST, func(_ m, s s) { s.TraceContext = new("\x02") }},
			{pb.Code_ILLEGAL_DELIVERY_TIME, func(_ m, s s) { due(time.Now().Add(model.MaxDelay + time.Second))(s) }},
			{pb.Code_UNSUPPORTED, func(_ m, s s) { s.LiteTopic = new("l") }},
			{pb.Code_UNSUPPORTED, func(_ m, s s) { s.Priority = new(int32(0)) }},
			{pb.Code_ILLEGAL_TOPIC, func(m m, _ s) { m.Topic = &pb.Resource{Name: "a b"} }},
			{pb.Code_FORBIDDEN, func(m m, _ s) { m.Topic = &pb.Resource{Name: model.TemplateTopic} }},
		} {
			sent := c.message("a")
			test.change(sent, sent.SystemProperties)
			if status := c.trySend(sent).Status; status.Code != test.code {
				h.Errorf("case %d: got %v, want %v", i, status, test.code)
			}
		}
	})
}

func TestBatchWithABadMessageStoresNothing(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		elsewhere := c.message("b")
		elsewhere.Topic = &pb.Resource{Name: "U"}
		h.expect(c.trySend(c.message("a"), elsewhere).Status, pb.Code_MESSAGE_CORRUPTED)
		h.expect(c.trySend(c.message("a"), c.message("b", tagged("|"))).Status, pb.Code_ILLEGAL_MESSAGE_TAG)
		h.expect(c.trySend().Status, pb.Code_MESSAGE_CORRUPTED)
		if topics := h.model.Topics(); len(topics) > 0 {
			h.Fatalf("made %s", topics[0].Name)
		}
	})
}

func TestMessageGroupKeepsToOneQueue(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		for want := range int64(10) {
			if got := c.send(c.message("a", inGroup("g")))[0].Offset; got != want {
				h.Fatalf("got offset %d, want %d", got, want)
			}
		}
	})
}

func TestCompressedBodiesArriveInflated(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		for _, body := range [][]byte{compress(gzip.NewWriter, []byte("a")), compress(zlib.NewWriter, []byte("a"))} {
			m := c.message("a")
			m.Body, m.SystemProperties.BodyEncoding = body, pb.Encoding_GZIP
			c.send(m)
			if got := c.receive("a")[0].SystemProperties.BodyEncoding; got != pb.Encoding_IDENTITY {
				h.Errorf("the encoding is %v", got)
			}
		}
	})
}

func TestDelayAndRecall(t *testing.T) {
	inBubble(t, func(h *harness) {
		c, at := h.dial("c"), time.Now().Add(15*time.Second)
		entries := c.send(c.message("kept", due(at)), c.message("recalled", due(at)), c.message("past", due(time.Unix(1, 0))))
		recall := func(entry *pb.SendResultEntry) *pb.RecallMessageResponse {
			return call[pb.RecallMessageResponse](c, "RecallMessage", &pb.RecallMessageRequest{Topic: c.topic, RecallHandle: entry.RecallHandle})
		}
		if response := recall(entries[1]); response.Status.Code != pb.Code_OK || response.MessageId != "recalled" {
			h.Fatal(response)
		}
		c.ack(c.receive("past")...)
		m := c.receive("kept", waiting(maxWait))[0]
		if s := m.SystemProperties; time.Now().Before(at) || !s.DeliveryTimestamp.AsTime().Equal(at) || s.MessageType != pb.MessageType_DELAY {
			h.Fatalf("%v early: %v", time.Until(at), s)
		}
		c.ack(m)
		h.expect(recall(entries[0]).Status, pb.Code_BAD_REQUEST)
		c.receive("")
	})
}

func (c *client) end(id string, verdict pb.TransactionResolution) *pb.Status {
	c.Helper()
	return call[pb.StatusResponse](c, "EndTransaction", &pb.EndTransactionRequest{Topic: c.topic, TransactionId: id, Resolution: verdict}).Status
}

func TestFirstVerdictIsFinal(t *testing.T) {
	const commit, rollback = pb.TransactionResolution_COMMIT, pb.TransactionResolution_ROLLBACK
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		entries := c.send(c.message("yes", transactional), c.message("no", transactional))
		yes, no := entries[0].TransactionId, entries[1].TransactionId
		h.expect(c.end(yes, pb.TransactionResolution_TRANSACTION_RESOLUTION_UNSPECIFIED), pb.Code_OK)
		c.receive("")
		for _, status := range []*pb.Status{c.end(yes, commit), c.end(yes, commit), c.end(no, rollback), c.end(no, rollback)} {
			h.expect(status, pb.Code_OK)
		}
		h.expectLate(c.end(yes, rollback), "already committed")
		h.expectLate(c.end(no, commit), "already rolled back")
		if got := c.receive("yes")[0].SystemProperties.MessageType; got != pb.MessageType_TRANSACTION {
			h.Errorf("its type is %v", got)
		}
		h.expect(c.end("", commit), pb.Code_INVALID_TRANSACTION_ID)
		h.expect(c.end("-1", commit), pb.Code_INVALID_TRANSACTION_ID)
		c.topic = &pb.Resource{Name: "U"}
		h.expect(c.end(yes, commit), pb.Code_INVALID_TRANSACTION_ID)
	})
}

// settle commits the transaction that a session is next asked about.
func (c *client) settle(session interface{ RecvMsg(any) error }, wantID string) {
	c.Helper()
	var command pb.TelemetryCommand
	c.must(session.RecvMsg(&command))
	question := command.GetRecoverOrphanedTransactionCommand()
	if m := question.Message; m.SystemProperties.MessageId != wantID || string(m.Body) != wantID || m.Topic.Name != "T" {
		c.Fatalf("asked about %v", m)
	}
	c.expect(c.end(question.TransactionId, pb.TransactionResolution_COMMIT), pb.Code_OK)
}

func TestAnotherProducerSettlesATransactionAfterPowerLoss(t *testing.T) {
	inBubble(t, func(h *harness) {
		sender := h.dial("sender")
		sender.send(sender.message("a", transactional))
		c := startOn(h.T, h.disk.PowerLoss(1), Options{}).dial("second")
		session, _ := c.open(producing(c.topic))
		c.settle(session, "a")
		c.receive("a")
	})
}

func TestSenderIsAskedAboutATopicThatItDidNotDeclare(t *testing.T) {
	inBubble(t, func(h *harness) {
		c, start := h.dial("c"), time.Now()
		session, _ := c.open(producing())
		c.send(c.message("a", transactional, func(s *pb.SystemProperties) { s.OrphanedTransactionRecoveryDuration = durationpb.New(time.Minute) }))
		c.settle(session, "a")
		if waited := time.Since(start); waited < time.Minute {
			h.Errorf("asked after %v", waited)
		}
		c.receive("a")
	})
}

func (h *harness) expectLate(status *pb.Status, why string) {
	h.Helper()
	if h.expect(status, pb.Code_INVALID_TRANSACTION_ID); !strings.Contains(status.Message, why) {
		h.Errorf("the reason is %q, want %q in it", status.Message, why)
	}
}

func TestOnlyTheWinnersOfRacingVerdictsAreToldOK(t *testing.T) {
	verdicts := []pb.TransactionResolution{pb.TransactionResolution_COMMIT, pb.TransactionResolution_ROLLBACK}
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		for range 50 {
			id := c.send(c.message("a", transactional))[0].TransactionId
			var accepted [4]bool
			var racing sync.WaitGroup
			for i := range accepted {
				racing.Go(func() { accepted[i] = c.end(id, verdicts[i%2]).Code == pb.Code_OK })
			}
			racing.Wait()
			_, got := c.tryReceive()
			if committed := len(got) > 0; accepted != [4]bool{committed, !committed, committed, !committed} {
				h.Fatalf("commits and rollbacks in turn were accepted as %v, and %d messages came", accepted, len(got))
			} else if committed {
				c.ack(got...)
			}
		}
	})
}

func TestVerdictThatCannotBeComparedIsNotConfirmed(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		id := c.send(c.message("a", transactional))[0].TransactionId
		h.expect(c.end(id, pb.TransactionResolution_ROLLBACK), pb.Code_OK)
		h = startOn(h.T, h.disk.PowerLoss(1), Options{})
		h.expectLate(h.dial("c").end(id, pb.TransactionResolution_COMMIT), "no effect")
	})
}
