package admin

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
	"example.com/tribus/internal/message"
)

type fields = map[string]any

var storeHost = netip.MustParseAddrPort("127.0.0.1:10911")

type harness struct {
	*Server
	t         *testing.T
	announced int
}

func start(t *testing.T) *harness {
	m, err := model.New(model.Options{Broker: brokertest.New(t), BrokerName: "b"})
	must(t, err)
	t.Cleanup(m.Close)
	h := &harness{t: t}
	h.Server = New(Options{Model: m, Announce: func(context.Context) { h.announced++ }})
	return h
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got  %v\nwant %v", got, want)
	}
}

func expectWithin(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in %q", part, text)
		}
	}
}

func (h *harness) answer(code remoting.Code, f fields, body string) (remoting.Packet, error) {
	cmd := &remoting.Command{Header: remoting.Header{Code: code}, Body: []byte(body)}
	for name, value := range f {
		cmd.Fields = append(cmd.Fields, remoting.Field{Name: []byte(name), Value: fmt.Append(nil, value)})
	}
	answer, err := h.Answer(h.t.Context(), cmd, storeHost)
	if answer.Code != remoting.Success {
		err = model.Refuse(answer.Code, "%s", answer.Remark)
	}
	return answer, err
}

// call returns the body of an answer that must be a success.
func (h *harness) call(code remoting.Code, f fields, body string) string {
	h.t.Helper()
	answer, err := h.answer(code, f, body)
	must(h.t, err)
	return string(answer.Body)
}

func (h *harness) expectRefusal(code remoting.Code, f fields, body string, want remoting.Code, remark string) {
	h.t.Helper()
	if _, err := h.answer(code, f, body); err == nil || model.CodeOf(err) != want || !strings.Contains(err.Error(), remark) {
		h.t.Fatalf("request %d %v %s: got %v, want code %d and %q", code, f, body, err, want, remark)
	}
}

func topicFields(name string, read, write int, attributes string) fields {
	return fields{"topic": name, "readQueueNums": read, "writeQueueNums": write, "perm": 6, "attributes": attributes}
}

// makeT makes the topic T with two queues.
func (h *harness) makeT() *model.Topic {
	t, err := h.model.EnsureTopic("T", 2)
	must(h.t, err)
	return &t
}

// send takes properties written as "name=value;".
func (h *harness) send(q broker.Queue, properties, body string) broker.Result {
	h.t.Helper()
	p, err := h.model.Prepare(new([]byte), &model.Outgoing{Properties: []byte(strings.NewReplacer("=", "\x01", ";", "\x02").Replace(properties)), Body: []byte(body)})
	must(h.t, err)
	batch := h.model.Broker.NewBatch()
	p.AddTo(batch, h.makeT(), q)
	must(h.t, batch.Commit())
	return batch.Results()[0]
}

// publish stores a message as another door would.
func (h *harness) publish(body string) broker.Result {
	batch := h.model.Broker.NewBatch()
	batch.Append(h.makeT().Stored, 0, &message.Message{Subject: []byte("T"), Body: []byte(body)})
	must(h.t, batch.Commit())
	return batch.Results()[0]
}

func (h *harness) commit(group string, q broker.Queue, offset broker.Offset) {
	batch := h.model.Broker.NewBatch()
	batch.CommitOffset(h.makeT().Stored, model.GroupName(group), q, offset)
	must(h.t, batch.Commit())
}

func (h *harness) expectProgress(group, want string) {
	h.t.Helper()
	offsets, err := h.makeT().Progress(group)
	must(h.t, err)
	expect(h.t, fmt.Sprint(offsets), want)
}

// mutePeer is a connection that cannot be asked anything, as a gRPC client's is.
type mutePeer struct{ _ int }

func (*mutePeer) GroupChanged(string)              {}
func (*mutePeer) CheckTransaction(model.Half) bool { return false }

// consumer gives one answer to everything, or none if that is empty.
type consumer struct {
	mutePeer
	answer string
	heard  []remoting.Packet
}

func (c *consumer) Tell(p remoting.Packet) { c.heard = append(c.heard, p) }

func (c *consumer) Call(ctx context.Context, p remoting.Packet) (remoting.Packet, error) {
	if c.Tell(p); c.answer == "" {
		<-ctx.Done()
	}
	return remoting.Packet{Body: []byte(c.answer)}, ctx.Err()
}

func (h *harness) join(peer model.Peer, group, clientID, messageModel string) {
	must(h.t, h.model.Consumers.Join(&model.Member{
		Peer: peer, Group: group, ClientID: clientID, MessageModel: messageModel, Address: "10.0.0.1:5", Language: "JAVA", Version: 479,
		Subscriptions: map[string]model.Subscription{"T": model.NewSubscription("TAG", "A || B", 7)},
	}))
	h.t.Cleanup(func() { h.model.Consumers.Forget(peer) })
}

func queueKey(q int) string { return fmt.Sprintf(`{"brokerName":"b","queueId":%d,"topic":"T"}:`, q) }
