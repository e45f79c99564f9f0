package workload

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/stan.go"
	"github.com/nats-io/stan.go/pb"

	"example.com/tribus/bench/internal/rawnats"
	"example.com/tribus/bench/internal/server"
)

// rawStreaming is a NATS Streaming client whose publishes, deliveries and acks use a raw connection.
type rawStreaming struct {
	id       string
	subjects pb.ConnectResponse
	// control makes the rare requests, and answers heartbeats.
	control *nats.Conn
	conn    *rawnats.Conn
	inbox   inbox
}

func dialStreaming(ctx context.Context, t *Trial, clientID string) (c *rawStreaming, err error) {
	c = &rawStreaming{id: clientID, inbox: newInbox()}
	if c.conn, err = rawnats.Dial(ctx, t.NATS, c.inbox.wildcard()); err != nil {
		return nil, err
	}
	if c.control, err = connect(ctx, t); err != nil {
		return nil, err
	}
	heartbeats, err := c.control.Subscribe(nats.NewInbox(), func(m *nats.Msg) { _ = m.Respond(nil) })
	if err != nil {
		return nil, err
	}
	request := &pb.ConnectRequest{ClientID: clientID, ConnID: []byte(c.inbox), HeartbeatInbox: heartbeats.Subject, Protocol: 1}
	return c, c.call(stan.DefaultDiscoverPrefix+"."+server.StreamingCluster, request, &c.subjects, &c.subjects.Error)
}

type protobuf interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// encode cannot fail on the protocol's own messages.
func encode(m protobuf) []byte {
	data, _ := m.Marshal()
	return data
}

// call fails if refusal, a field of the response, is set.
func (c *rawStreaming) call(subject string, request, response protobuf, refusal *string) error {
	m, err := c.control.Request(subject, encode(request), rawnats.Patience)
	if err == nil {
		err = response.Unmarshal(m.Data)
	}
	if err == nil && *refusal != "" {
		err = errors.New(*refusal)
	}
	return err
}

// appendField appends a protobuf field of bytes. The generated code would cost a string for each message.
func appendField(dst []byte, number byte, value []byte) []byte {
	const lengthDelimited = 2
	return append(binary.AppendUvarint(append(dst, number<<3|lengthDelimited), uint64(len(value))), value...)
}

// publish stores count messages, replacing the acked ones in flight after every read.
func (c *rawStreaming) publish(bodies *bodies, count, window int) error {
	const pubMsgGUID, pubMsgData, pubAckGUID = 2, 5, 1
	to, replyTo := []byte(c.subjects.PubPrefix+"."+subject), c.inbox.subject(0)
	common := encode(&pb.PubMsg{ClientID: c.id, ConnID: []byte(c.inbox), Subject: subject})
	guids := inbox("as-long-as-a-n") // with a token, the 22 characters of stan.go's
	var sent, acked int
	var out, guid, body, frame []byte
	check := func(m *rawnats.Msg) error {
		guid = guids.appendSubject(guid[:0], acked)
		if frame = appendField(frame[:0], pubAckGUID, guid); !bytes.Equal(m.Body, frame) {
			return fmt.Errorf("publish %d was answered with %q%q", acked, m.Header, m.Body)
		}
		acked++
		return nil
	}
	for acked < count {
		for out = out[:0]; sent < min(acked+window, count); sent++ {
			guid, body = guids.appendSubject(guid[:0], sent), bodies.write(body, sent)
			frame = appendField(appendField(append(frame[:0], common...), pubMsgGUID, guid), pubMsgData, body)
			out = rawnats.AppendPub(out, to, replyTo, frame)
		}
		if err := c.write(out); err != nil {
			return err
		}
		if err := c.conn.Read(check); err != nil {
			return fmt.Errorf("after %d acks: %w", acked, err)
		}
	}
	return nil
}

func (c *rawStreaming) write(frames []byte) error {
	if len(frames) == 0 {
		return nil
	}
	return c.conn.Write(frames)
}

// replay consumes count messages with the durable, answering each read with one write, and closes the client.
func (c *rawStreaming) replay(bodies *bodies, count int) error {
	var subscribed pb.SubscriptionResponse
	if err := c.call(c.subjects.SubRequests, &pb.SubscriptionRequest{
		ClientID: c.id, Subject: subject, DurableName: consumerName, StartPosition: pb.StartPosition_First,
		Inbox: string(c.inbox.subject(0)), MaxInFlight: stan.DefaultMaxInflight, AckWaitInSecs: int32(ackWait / time.Second),
	}, &subscribed, &subscribed.Error); err != nil {
		return err
	}
	var received int
	var out []byte
	var delivery pb.MsgProto
	ackInbox, ack := []byte(subscribed.AckInbox), make([]byte, 64)
	checkAndAck := func(m *rawnats.Msg) error {
		if err := delivery.Unmarshal(m.Body); err != nil {
			return err
		}
		n, _ := (&pb.Ack{Subject: subject, Sequence: delivery.Sequence}).MarshalTo(ack)
		out = rawnats.AppendPub(out, ackInbox, nil, ack[:n])
		received++
		return bodies.check(delivery.Data, received-1)
	}
	for ; received < count; out = out[:0] {
		if err := c.conn.Read(checkAndAck); err != nil {
			return fmt.Errorf("after %d messages: %w", received, err)
		}
		if err := c.write(out); err != nil {
			return err
		}
	}

	// On this connection, the close comes after the acks.
	if err := c.write(rawnats.AppendPub(nil, []byte(c.subjects.CloseRequests), c.inbox.subject(1), encode(&pb.CloseRequest{ClientID: c.id}))); err != nil {
		return err
	}
	return c.conn.Await(func(m *rawnats.Msg) error {
		if len(m.Body) > 0 {
			return fmt.Errorf("close was answered with %q", m.Body)
		}
		return c.inbox.checkReply(m, 1)
	})
}

func rawStreamingPublish(ctx context.Context, t *Trial) error {
	c, err := dialStreaming(ctx, t, streamingClient)
	if err != nil {
		return err
	}
	return measureChannelPublish(ctx, t, func() error { return c.publish(newBodies(smallBytes, t.Seed), t.Messages, publishWindow) })
}

func rawStreamingPublishConcurrent(ctx context.Context, t *Trial) error {
	clients := make([]*rawStreaming, callers)
	for i := range clients {
		var err error
		if clients[i], err = dialStreaming(ctx, t, fmt.Sprint(streamingClient, i)); err != nil {
			return err
		}
	}
	bodies := newBodies(smallBytes, t.Seed)
	return measureChannelPublish(ctx, t, func() error {
		for i, c := range clients {
			t.start(func() error { return c.publish(bodies, (t.Messages+i)/callers, 1) })
		}
		t.background.Wait()
		return context.Cause(ctx)
	})
}

func rawStreamingReplay(ctx context.Context, t *Trial) error {
	c, err := dialStreaming(ctx, t, streamingClient)
	if err != nil {
		return err
	}
	return measureReplay(ctx, t, func(bodies *bodies) error { return c.replay(bodies, t.Messages) })
}
