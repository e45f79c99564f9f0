package grpc

import (
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoregistry"

	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
)

func (c *client) route(dialled *pb.Endpoints) *pb.QueryRouteResponse {
	c.Helper()
	return call[pb.QueryRouteResponse](c, "QueryRoute", &pb.QueryRouteRequest{Topic: c.topic, Endpoints: dialled})
}

var mappedPort = &pb.Endpoints{Scheme: pb.AddressScheme_DOMAIN_NAME, Addresses: []*pb.Address{{Host: "mq.example", Port: 18081}}}

func TestOnePortTakesTLSAndPlainAndAdvertisesItself(t *testing.T) {
	h := startOn(t, simdisk.New(), Options{AdvertiseHost: "192.0.2.1"})
	ln := remotingtest.Listen(t)
	address := remotingtest.Serve(t, h.server, ln)
	for _, security := range []credentials.TransportCredentials{insecure.NewCredentials(), credentials.NewTLS(&tls.Config{InsecureSkipVerify: true})} {
		endpoints := h.dialAt(address, "c", grpc.WithTransportCredentials(security)).route(mappedPort).MessageQueues[0].Broker.Endpoints
		if a := endpoints.Addresses[0]; endpoints.Scheme != pb.AddressScheme_IPv4 || a.Host != "192.0.2.1" || a.Port != int32(remoting.AddrPort(ln.Addr()).Port()) {
			t.Errorf("the route names %v", endpoints)
		}
	}
}

func TestShutdownHangsUpWhenItsTimeIsOver(t *testing.T) {
	inBubble(t, func(h *harness) {
		stalled, err := h.listener.Dial()
		h.must(err)
		defer stalled.Close()
		_, err = stalled.Write([]byte("PRI"))
		h.must(err)
		synctest.Wait()
		ctx, cancel := context.WithTimeout(h.Context(), time.Second)
		defer cancel()
		if start, err := time.Now(), h.server.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) > time.Second {
			h.Fatalf("got %v after %v", err, time.Since(start))
		}
	})
}

func TestRocketMQsOwnNamesAreLeftFree(t *testing.T) {
	if n := protoregistry.GlobalFiles.NumFilesByPackage("apache.rocketmq.v2"); n > 0 {
		t.Fatalf("%d files would collide with those of RocketMQ's Go client", n)
	}
}

func TestRoutes(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		q := c.route(mappedPort).MessageQueues[0]
		if q.Permission != pb.Permission_READ_WRITE || q.Broker.Endpoints.Addresses[0].Port != 18081 || len(h.model.Topics()) > 0 {
			h.Fatalf("a new topic has the route %v, and there are %d topics", q, len(h.model.Topics()))
		}

		h.must(h.model.PutTopic("T", 1, model.TopicSettings{ReadQueues: 2, Perm: model.PermRead | model.PermWrite}))
		if queues := c.route(nil).MessageQueues; len(queues) != 2 || queues[0].Permission != pb.Permission_READ_WRITE || queues[1].Permission != pb.Permission_READ {
			h.Fatalf("a shrinking topic has the route %v", queues)
		}
		assign := func() *pb.QueryAssignmentResponse {
			return call[pb.QueryAssignmentResponse](c, "QueryAssignment", &pb.QueryAssignmentRequest{Topic: c.topic, Group: c.group})
		}
		if assigned := assign().Assignments; len(assigned) != 1 || assigned[0].MessageQueue.Id != anyQueue {
			h.Fatalf("assigned %v", assigned)
		}
		h.must(h.model.PutTopic("T", 1, model.TopicSettings{ReadQueues: 1, Perm: model.PermWrite}))
		h.expect(assign().Status, pb.Code_FORBIDDEN)

		c.topic = &pb.Resource{Name: "no spaces"}
		h.expect(c.route(nil).Status, pb.Code_ILLEGAL_TOPIC)
	})
}

func TestNodeIsGivenABackoffThatItObeys(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		settings := c.subscribing("*")
		settings.UserAgent.Language = pb.Language_NODE_JS
		_, s := c.open(settings)
		if e := s.BackoffPolicy.GetExponentialBackoff(); s.BackoffPolicy.MaxAttempts != 17 || e.GetInitial().AsDuration() != time.Second || e.GetMax().AsDuration() != 2*time.Hour {
			h.Errorf("it got %v", s.BackoffPolicy)
		}
	})
}

func TestSettingsAndMembership(t *testing.T) {
	inBubble(t, func(h *harness) {
		h.putGroup(func(g *model.GroupSettings) { g.Orderly, g.RetryMaxTimes = true, 4 })
		c, producer := h.dial("c"), h.dial("p")
		h.expect(call[pb.StatusResponse](c, "Heartbeat", new(pb.EmptyRequest)).Status, pb.Code_UNRECOGNIZED_CLIENT_TYPE)
		if _, s := producer.open(producing(c.topic)); s.GetPublishing().MaxBodySize != model.MaxBodyBytes || s.BackoffPolicy.GetExponentialBackoff() == nil {
			h.Errorf("a producer got %v", s)
		}
		session, s := c.open(c.subscribing("a || b"))
		if !s.GetSubscription().GetFifo() || s.BackoffPolicy.MaxAttempts != 5 || len(s.BackoffPolicy.GetCustomizedBackoff().Next) != 18 {
			h.Errorf("a consumer got %v", s)
		}

		c.idle(2 * h.model.MemberLifetime)
		members := h.model.Consumers.Of("G")
		if len(members) != 1 || members[0].ClientID != "c" || members[0].Language != "GO" || members[0].Subscriptions["T"].Expression != "a || b" {
			h.Fatalf("the members are %+v", members)
		}
		if silent := h.model.Producers.Of("T"); len(silent) > 0 {
			h.Error("a producer outlived its heartbeats")
		}
		h.must(session.CloseSend())
		synctest.Wait()
		if len(h.model.Consumers.Of("G")) > 0 {
			h.Error("a member outlived its session")
		}
	})
}

func TestBadSettingsEndTheSession(t *testing.T) {
	inBubble(t, func(h *harness) {
		c := h.dial("c")
		lite, nameless := c.subscribing("*"), c.subscribing("*")
		lite.ClientType, nameless.GetSubscription().Group = pb.ClientType_LITE_PUSH_CONSUMER.Enum(), nil
		for cause, settings := range map[string]*pb.Settings{
			"LITE_PUSH_CONSUMER": lite, "group name": nameless, "neither": {}, "topic name": producing(&pb.Resource{Name: "?"}),
		} {
			stream := c.stream(c.ctx, "Telemetry", &pb.TelemetryCommand{Command: &pb.TelemetryCommand_Settings{Settings: settings}})
			if err := stream.RecvMsg(new(pb.TelemetryCommand)); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), cause) {
				h.Errorf("got %v, want a word of %q", err, cause)
			}
		}
	})
}

func TestMessageFromAnotherDoor(t *testing.T) {
	inBubble(t, func(h *harness) {
		topic, err := h.model.Destination("T", 0)
		h.must(err)
		header := message.AppendPair(message.AppendPair(message.AppendPair(nil, "Raw", "a\xFFb"), "KEYS", "k1 k2"), "TIMER_DELIVER_MS", "9000000000000000000")
		batch := h.model.Broker.NewBatch()
		batch.Append(topic.Stored, 0, &message.Message{Subject: []byte("T"), Dialect: message.Pairs, Header: header, Body: []byte("a")})
		h.must(batch.Commit())
		m := h.dial("c").receive("a")[0]
		if s := m.SystemProperties; m.UserProperties["Raw"] != "a%FFb" || len(s.MessageId) != 32 || !slices.Equal(s.Keys, []string{"k1", "k2"}) || s.DeliveryTimestamp != nil {
			h.Errorf("got %v", m)
		}
	})
}
