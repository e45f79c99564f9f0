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
	topic        *broker.Topic
	subscription *subscription
	// rosterChecked means that the roster has been brought up to date during this read.
	rosterChecked bool
}

func (s *Server) publish(p *router.Publisher, m *router.Message) bool {
	var req codec.PubMsg
	pending := s.options.Gatherer.Of(p)
	topic, err := s.destination(p, &req, m.Body)
	if err != nil {
		pending.Say(m.Reply, codec.AppendPubAck(nil, req.GUID, wireText(err)))
		return true
	}
	stored := message.Message{Subject: req.Channel, Body: req.Data}
	if len(req.Reply) > 0 {
		stored.Header = append(message.AppendNATSLine([]byte("NATS/1.0\r\n"), []byte(replyHeader), req.Reply), "\r\n"...)
	}
	pending.Batch.Append(topic, 0, &stored)
	pending.Answer(m.Reply, pubAck{}, req.GUID)
	return true
}

// destination decodes and checks a publish, and returns its channel's topic.
func (s *Server) destination(p *router.Publisher, req *codec.PubMsg, body []byte) (*broker.Topic, error) {
	if req.Decode(body) != nil || len(req.GUID) == 0 || len(req.Reply) > 0 && !validSubject(string(req.Reply)) {
		return nil, errInvalidPublish
	}
	last := s.recent.Of(p)
	if !last.client.sent(req) {
		if err := s.checkSender(p, last, req); err != nil {
			return nil, err
		}
	}
	if last.topic == nil || last.topic.Name()[len(TopicPrefix):] != string(req.Channel) || last.topic.Deleted() {
		last.topic = s.topics.known(req.Channel)
	}
	if last.topic != nil {
		return last.topic, nil
	}
	name := string(req.Channel)
	if !validChannel(name) {
		return nil, errInvalidPublish
	}
	// This holds up the connection once for each channel. Doing it elsewhere would let the next
	// publish overtake this one.
	p.Dispatch()
	var err error
	last.topic, err = s.topics.ensure(name)
	return last.topic, err
}

// checkSender refuses a publish unless its client is registered.
func (s *Server) checkSender(p *router.Publisher, last *recent, req *codec.PubMsg) error {
	if t := s.serving(); t != nil {
		if last.client = t.sender(req); last.client.sent(req) {
			return nil
		}
	}
	if !s.clustered {
		return errInvalidPublish
	}
	if s.rosterFor(last).client(req.ClientID).sent(req) {
		return nil
	}
	// A client can hear that it is registered before this node does.
	p.Dispatch()
	if err := s.registry.refresh(); err != nil {
		return err
	}
	if last.rosterChecked = false; !s.rosterFor(last).client(req.ClientID).sent(req) {
		return errInvalidPublish
	}
	return nil
}

// sender goes by ConnID if there is one, so that a replaced client cannot pass for its successor.
func (t *tenure) sender(req *codec.PubMsg) *client {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if len(req.ConnID) > 0 {
		return t.byConnID[string(req.ConnID)]
	}
	return t.clients[string(req.ClientID)]
}

// sent reports whether c, which may be nil, is the sender of req and is still registered.
func (c *client) sent(req *codec.PubMsg) bool {
	return c != nil && !c.gone.Load() && c.clientRecord.sent(req)
}

func (c *clientRecord) sent(req *codec.PubMsg) bool {
	if c == nil {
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
