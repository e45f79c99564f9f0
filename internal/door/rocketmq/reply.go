package rocketmq

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

const (
	replyTimeout = 10 * time.Second
	// maxRequesters bounds the connections that get one reply. A client that has reconnected may have
	// several, and there is no telling which is alive.
	maxRequesters = 4
)

// reply passes a reply to the client that made the request, and then stores it.
func (c *conn) reply(ctx context.Context, cmd *remoting.Command) (answer remoting.Packet, err error) {
	m := c.server.model
	send, err := cmd.Send()
	if err != nil {
		return answer, model.Invalid(err)
	}
	if !model.LooksCompressed(send.SysFlag, send.Body) {
		// The Go client flags a long reply as compressed, and then sends it plain.
		send.SysFlag &^= remoting.FlagCompressed
	}
	p, err := m.Prepare(new([]byte), &model.Outgoing{RocketMQAttributes: c.attributesOf(&send), Properties: send.Properties, Body: send.Body, Undelayed: true})
	switch {
	case err != nil:
		return answer, err
	case send.Batch || p.Half():
		return answer, model.Refuse(remoting.MessageIllegal, "a reply cannot be a batch or transactional")
	case p.ReplyTo == nil:
		return answer, model.Refuse(remoting.MessageIllegal, "a reply needs the property %s", model.PropertyReplyTo)
	}
	t, err := m.Destination(string(send.Topic), 1)
	if err != nil {
		return answer, err
	}
	if err := c.pushReply(ctx, string(p.ReplyTo), c.replyPacket(&send)); err != nil {
		return answer, err
	}

	batch := m.Broker.NewBatch()
	p.AddTo(batch, &t, t.WriteQueue(int(send.QueueID)))
	if err := batch.Commit(); err != nil {
		return answer, err
	}
	stored := placeOf(t.Stored, batch.Results()[0])
	return remoting.Packet{Fields: map[string]string{
		"msgId":       string(remoting.AppendOffsetID(nil, c.storeHost, int64(stored.Handle))),
		"queueId":     decimal(stored.Queue),
		"queueOffset": decimal(stored.Offset),
	}}, nil
}

func (c *conn) replyPacket(send *remoting.Send) remoting.Packet {
	now := decimal(time.Now().UnixMilli())
	return remoting.Packet{Code: remoting.PushReplyMessage, Body: send.Body, Fields: map[string]string{
		"producerGroup":         string(send.ProducerGroup),
		"topic":                 string(send.Topic),
		"defaultTopic":          model.TemplateTopic,
		"defaultTopicQueueNums": decimal(send.DefaultQueues),
		"queueId":               decimal(send.QueueID),
		"sysFlag":               decimal(send.SysFlag),
		"bornTimestamp":         decimal(send.BornMillis),
		"flag":                  decimal(send.Flag),
		"properties":            string(remoting.AppendProperty(nil, "PUSH_REPLY_TIME", []byte(now))) + string(send.Properties),
		"reconsumeTimes":        decimal(send.ReconsumeTimes),
		"unitMode":              "false",
		"bornHost":              c.bornHost.String(),
		"storeHost":             c.storeHost.String(),
		"storeTimestamp":        now,
	}}
}

// pushReply returns once a client has taken the reply. Most are connected to every node, so one node is
// tried at a time, and this one first.
func (c *conn) pushReply(ctx context.Context, clientID string, reply remoting.Packet) error {
	m := c.server.model
	places := m.Producers.WithClientID(clientID)
	if len(places) == 0 {
		m.RefreshMembers()
		places = m.Producers.WithClientID(clientID)
	}
	var failure error
	for len(places) > 0 {
		var requesters []remoting.Caller
		node := places[0].Node
		places = slices.DeleteFunc(places, func(p *model.Member) bool {
			// Another node finds the client's connection by itself.
			if peer, ok := p.Peer.(remoting.Caller); ok && p.Node == node && !slices.Contains(requesters, peer) &&
				len(requesters) < maxRequesters && (node == "" || requesters == nil) {
				requesters = append(requesters, peer)
			}
			return p.Node == node
		})
		taken, err := offerReply(ctx, requesters, reply)
		if taken {
			return nil
		}
		failure = cmp.Or(failure, err)
	}
	return cmp.Or(failure, model.Refuse(remoting.SystemError, "the requester %.255q is not connected", clientID))
}

// offerReply asks some of a client's connections at once.
func offerReply(ctx context.Context, requesters []remoting.Caller, reply remoting.Packet) (taken bool, failure error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	outcomes := make(chan error)
	for _, requester := range requesters {
		go func() {
			response, err := requester.Call(ctx, reply)
			if err == nil && response.Code != remoting.Success {
				err = model.Refuse(remoting.SystemError, "the requester refused the reply: %.200s", response.Remark)
			}
			outcomes <- err
		}()
	}
	for range requesters {
		if err := <-outcomes; err == nil {
			taken = true
			cancel()
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	return taken, failure
}

func decimal[N ~uint16 | ~int32 | ~int64 | ~uint64](n N) string {
	return strconv.FormatInt(int64(n), 10)
}
