package stan

import (
	"bytes"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/stan/codec"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

// replyHeader keeps a published message's reply field.
const replyHeader = "Stan-Reply"

// recent is what one connection used last, which spares nearly every publish and ack a lock.
type recent struct {
	client       *client
	channel      *channel
	subscription *subscription
}

func (s *Server) publish(p *router.Publisher, m *router.Message) bool {
	var req codec.PubMsg
	pending := s.options.Gatherer.Of(p)
	c, err := s.destination(p, &req, m.Body)
	if err != nil {
		pending.Say(m.Reply, codec.AppendPubAck(nil, req.GUID, wireText(err)))
		return true
	}
	stored := message.Message{Subject: req.Channel, Body: req.Data}
	if len(req.Reply) > 0 {
		stored.Header = append(message.AppendNATSLine([]byte("NATS/1.0\r\n"), []byte(replyHeader), req.Reply), "\r\n"...)
	}
	pending.Batch.Append(c.topic, 0, &stored)
	pending.Answer(m.Reply, pubAck{}, req.GUID)
	return true
}

// destination decodes and checks a publish, and returns its channel.
func (s *Server) destination(p *router.Publisher, req *codec.PubMsg, body []byte) (*channel, error) {
	if req.Decode(body) != nil || len(req.GUID) == 0 || len(req.Reply) > 0 && !validSubject(string(req.Reply)) {
		return nil, errInvalidPublish
	}
	last := s.recent.Of(p)
	if !last.client.sent(req) {
		if last.client = s.sender(req); !last.client.sent(req) {
			return nil, errInvalidPublish
		}
	}
	if last.channel == nil || last.channel.name != string(req.Channel) {
		last.channel = s.channel(req.Channel)
	}
	if last.channel != nil && !last.channel.topic.Deleted() {
		return last.channel, nil
	}
	name := string(req.Channel)
	if !validChannel(name) {
		return nil, errInvalidPublish
	}
	// This holds up the connection once for each channel. Doing it elsewhere would let the next
	// publish overtake this one.
	p.Dispatch()
	var err error
	last.channel, err = s.ensureChannel(name)
	return last.channel, err
}

// sender goes by ConnID if there is one, so that a replaced client cannot pass for its successor.
func (s *Server) sender(req *codec.PubMsg) *client {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(req.ConnID) > 0 {
		return s.byConnID[string(req.ConnID)]
	}
	return s.clients[string(req.ClientID)]
}

// sent reports whether c, which may be nil, is the sender of req and is still registered.
func (c *client) sent(req *codec.PubMsg) bool {
	if c == nil || c.gone.Load() {
		return false
	}
	if len(req.ConnID) > 0 {
		return bytes.Equal(c.ConnID, req.ConnID)
	}
	return c.ID == string(req.ClientID)
}

type pubAck struct{}

func (pubAck) AppendAnswer(dst, guid []byte, r *broker.Result) ([]byte, bool) {
	return codec.AppendPubAck(dst, guid, wireText(r.Err)), true
}
