package grpc

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/durationpb"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/grpc/pb"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting/remotingtest"
	"example.com/tribus/internal/store/disk/simdisk"
)

// harness is a server behind an in-memory listener. Its clients use topic T and group G unless told otherwise.
type harness struct {
	*testing.T
	disk     *simdisk.Disk
	model    *model.Model
	server   *Server
	listener *bufconn.Listener
}

// inBubble runs a test on a fake clock.
func inBubble(t *testing.T, test func(*harness)) {
	synctest.Test(t, func(t *testing.T) { test(startOn(t, simdisk.New(), Options{})) })
}

func startOn(t *testing.T, disk *simdisk.Disk, o Options) *harness {
	h := serve(t, model.Options{Broker: brokertest.Open(t, disk)}, o)
	h.disk = disk
	return h
}

func serve(t *testing.T, rules model.Options, o Options) *harness {
	h := &harness{T: t, listener: bufconn.Listen(1 << 20)}
	var err error
	h.model, err = model.New(rules)
	h.must(err)
	t.Cleanup(h.model.Close)
	o.Model = h.model
	h.server, err = New(o)
	h.must(err)
	remotingtest.Serve(t, h.server, h.listener)
	return h
}

func (h *harness) must(err error) {
	h.Helper()
	if err != nil {
		h.Fatal(err)
	}
}

func (h *harness) expect(status *pb.Status, code pb.Code) {
	h.Helper()
	if status.GetCode() != code {
		h.Fatalf("got %v, want %v", status, code)
	}
}

func (h *harness) putGroup(change func(*model.GroupSettings)) {
	h.Helper()
	settings := model.DefaultGroup("G")
	change(&settings)
	h.must(h.model.PutGroup(settings))
}

type client struct {
	*harness
	conn         *grpc.ClientConn
	ctx          context.Context
	topic, group *pb.Resource
}

func (h *harness) dial(id string) *client {
	return h.dialAt("passthrough:///memory", id, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return h.listener.Dial() }))
}

func (h *harness) dialAt(target, id string, options ...grpc.DialOption) *client {
	conn, err := grpc.NewClient(target, append(options, grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(64<<20)))...)
	h.must(err)
	h.Cleanup(func() { _ = conn.Close() })
	// Pings keep a fake clock running, so a call that hangs would otherwise never end.
	ctx, cancel := context.WithTimeout(h.Context(), 6*time.Hour)
	h.Cleanup(cancel)
	return &client{h, conn, metadata.AppendToOutgoingContext(ctx, "x-mq-client-id", id), &pb.Resource{Name: "T"}, &pb.Resource{Name: "G"}}
}

func call[Response any](c *client, method string, request any) *Response {
	c.Helper()
	response := new(Response)
	c.must(c.conn.Invoke(c.ctx, "/"+pb.Service+"/"+method, request, response))
	return response
}

func (c *client) stream(ctx context.Context, method string, first any) grpc.ClientStream {
	c.Helper()
	stream, err := c.conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+pb.Service+"/"+method)
	c.must(err)
	c.must(stream.SendMsg(first))
	return stream
}

// open starts a session, and returns the server's settings.
func (c *client) open(settings *pb.Settings) (grpc.ClientStream, *pb.Settings) {
	c.Helper()
	stream := c.stream(c.ctx, "Telemetry", &pb.TelemetryCommand{Command: &pb.TelemetryCommand_Settings{Settings: settings}})
	var answer pb.TelemetryCommand
	c.must(stream.RecvMsg(&answer))
	return stream, answer.GetSettings()
}

func producing(topics ...*pb.Resource) *pb.Settings {
	return &pb.Settings{ClientType: pb.ClientType_PRODUCER.Enum(), PubSub: &pb.Settings_Publishing{Publishing: &pb.Publishing{Topics: topics}}}
}

func (c *client) subscribing(tags string) *pb.Settings {
	entries := []*pb.SubscriptionEntry{{Topic: c.topic, Expression: &pb.FilterExpression{Type: pb.FilterType_TAG, Expression: tags}}}
	return &pb.Settings{
		ClientType: pb.ClientType_PUSH_CONSUMER.Enum(), UserAgent: &pb.UA{Language: pb.Language_GOLANG},
		PubSub: &pb.Settings_Subscription{Subscription: &pb.Subscription{Group: c.group, Subscriptions: entries}},
	}
}

// idle lets time pass with a heartbeat every ten seconds.
func (c *client) idle(d time.Duration) {
	c.Helper()
	for range d / (10 * time.Second) {
		time.Sleep(10 * time.Second)
		c.expect(call[pb.StatusResponse](c, "Heartbeat", new(pb.EmptyRequest)).Status, pb.Code_OK)
	}
}

// message has its body as its id.
func (c *client) message(body string, changes ...func(*pb.SystemProperties)) *pb.Message {
	m := &pb.Message{Topic: c.topic, Body: []byte(body), SystemProperties: &pb.SystemProperties{MessageId: body, MessageType: pb.MessageType_NORMAL}}
	for _, change := range changes {
		change(m.SystemProperties)
	}
	return m
}

func tagged(tag string) func(*pb.SystemProperties) {
	return func(s *pb.SystemProperties) { s.Tag = &tag }
}

func inGroup(group string) func(*pb.SystemProperties) {
	return func(s *pb.SystemProperties) { s.MessageGroup, s.MessageType = &group, pb.MessageType_FIFO }
}

func transactional(s *pb.SystemProperties) { s.MessageType = pb.MessageType_TRANSACTION }

func (c *client) trySend(messages ...*pb.Message) *pb.SendMessageResponse {
	c.Helper()
	return call[pb.SendMessageResponse](c, "SendMessage", &pb.SendMessageRequest{Messages: messages})
}

func (c *client) send(messages ...*pb.Message) []*pb.SendResultEntry {
	c.Helper()
	response := c.trySend(messages...)
	c.expect(response.Status, pb.Code_OK)
	return response.Entries
}

type receiveOption func(*pb.ReceiveMessageRequest)

func renewed(r *pb.ReceiveMessageRequest) { r.AutoRenew = true }

func atMost(n int32) receiveOption { return func(r *pb.ReceiveMessageRequest) { r.BatchSize = n } }

func waiting(d time.Duration) receiveOption {
	return func(r *pb.ReceiveMessageRequest) { r.LongPollingTimeout = durationpb.New(d) }
}

func invisibleFor(d time.Duration) receiveOption {
	return func(r *pb.ReceiveMessageRequest) { r.InvisibleDuration = durationpb.New(d) }
}

func filtered(kind pb.FilterType, expression string) receiveOption {
	return func(r *pb.ReceiveMessageRequest) {
		r.FilterExpression = &pb.FilterExpression{Type: kind, Expression: expression}
	}
}

// tryReceive by default waits a second for up to 32 messages, and hides them for ten.
func (c *client) tryReceive(options ...receiveOption) (status *pb.Status, messages []*pb.Message) {
	c.Helper()
	r := &pb.ReceiveMessageRequest{Group: c.group, MessageQueue: &pb.MessageQueue{Topic: c.topic}}
	for _, option := range append([]receiveOption{atMost(32), waiting(time.Second), invisibleFor(10 * time.Second)}, options...) {
		option(r)
	}
	stream := c.stream(c.ctx, "ReceiveMessage", r)
	c.must(stream.CloseSend())
	for {
		var response pb.ReceiveMessageResponse
		err := stream.RecvMsg(&response)
		if errors.Is(err, io.EOF) {
			return status, messages
		}
		c.must(err)
		if m := response.GetMessage(); m != nil {
			messages = append(messages, m)
		} else if s := response.GetStatus(); s != nil {
			status = s
		}
	}
}

// receive expects these bodies, joined by spaces.
func (c *client) receive(want string, options ...receiveOption) []*pb.Message {
	c.Helper()
	status, messages := c.tryReceive(options...)
	got, code := "", pb.Code_MESSAGE_NOT_FOUND
	for i, m := range messages {
		if i > 0 {
			got += " "
		}
		got, code = got+string(m.Body), pb.Code_OK
	}
	c.expect(status, code)
	if got != want {
		c.Fatalf("received %.200q, want %.200q", got, want)
	}
	return messages
}

func handleOf(m *pb.Message) string { return m.SystemProperties.GetReceiptHandle() }

func (c *client) tryAck(handles ...string) *pb.AckMessageResponse {
	c.Helper()
	r := &pb.AckMessageRequest{Topic: c.topic, Group: c.group}
	for _, handle := range handles {
		r.Entries = append(r.Entries, &pb.AckMessageEntry{ReceiptHandle: handle})
	}
	return call[pb.AckMessageResponse](c, "AckMessage", r)
}

func (c *client) ack(messages ...*pb.Message) {
	c.Helper()
	for _, m := range messages {
		c.expect(c.tryAck(handleOf(m)).Status, pb.Code_OK)
	}
}

func (c *client) change(handle string, d time.Duration) *pb.ChangeInvisibleDurationResponse {
	c.Helper()
	return call[pb.ChangeInvisibleDurationResponse](c, "ChangeInvisibleDuration",
		&pb.ChangeInvisibleDurationRequest{Topic: c.topic, Group: c.group, ReceiptHandle: handle, InvisibleDuration: durationpb.New(d)})
}

func (c *client) expectAttempt(m *pb.Message, want int32) {
	c.Helper()
	if got := m.SystemProperties.GetDeliveryAttempt(); got != want {
		c.Fatalf("%s is at attempt %d, want %d", m.Body, got, want)
	}
}
