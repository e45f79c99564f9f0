package admin

import (
	"bytes"
	"context"
	"regexp"
	"sync"
	"time"

	"example.com/tribus/internal/door/rocketmq/model"
	"example.com/tribus/internal/door/rocketmq/remoting"
)

// relayPatience is upstream's wait for a consumer's answer.
const relayPatience = 10 * time.Second

func call(ctx context.Context, m *model.Member, question remoting.Packet) (remoting.Packet, error) {
	client, ok := m.Peer.(remoting.Caller)
	if !ok {
		return remoting.Packet{}, model.Refuse(remoting.SystemError, "the consumer %s uses gRPC, and only remoting consumers can be asked this", m.ClientID)
	}
	ctx, cancel := context.WithTimeout(ctx, relayPatience)
	defer cancel()
	answer, err := client.Call(ctx, question)
	if err != nil {
		return answer, model.Refuse(remoting.ConsumeMessageTimeout, "the consumer %s: %v", m.ClientID, err)
	}
	return answer, nil
}

// relay passes a request to the consumer that it names, and returns that one's answer unread.
func (s *Server) relay(ctx context.Context, question remoting.Packet) (remoting.Packet, error) {
	group, clientID := question.Fields["consumerGroup"], question.Fields["clientId"]
	// They sign the tool's request, and are not for the consumer to see.
	for _, credential := range []string{"AccessKey", "Signature", "SecurityToken"} {
		delete(question.Fields, credential)
	}
	for _, m := range s.model.Consumers.Of(group) {
		if m.ClientID == clientID {
			return call(ctx, m, question)
		}
	}
	return remoting.Packet{}, model.Refuse(remoting.SystemError, "the consumer %.255q of the group %.255q is not online", clientID, group)
}

func (s *Server) runningInfo(ctx context.Context, r *request) (remoting.Packet, error) {
	return s.relay(ctx, r.Packet())
}

func (s *Server) consumeDirectly(ctx context.Context, r *request) (remoting.Packet, error) {
	handle, ok := handleInID(r.text("msgId"))
	if !ok {
		return remoting.Packet{}, model.Refuse(remoting.InvalidParameter, "%.64q is not an offset message id", r.text("msgId"))
	}
	message, err := s.view(handle, r.storeHost)
	if err != nil {
		return remoting.Packet{}, err
	}
	question := r.Packet()
	question.Fields["brokerName"], question.Body = s.model.BrokerName, message
	return s.relay(ctx, question)
}

// consumerStatus asks members for the offsets that they hold in memory. Those that do not answer are left out.
func (s *Server) consumerStatus(ctx context.Context, r *request) (remoting.Packet, error) {
	group, only := r.text("group"), r.text("clientAddr")
	members := s.model.Consumers.Of(group)
	if len(members) == 0 {
		return remoting.Packet{}, errNotOnline(group)
	}
	question := remoting.Packet{Code: remoting.GetClientConsumerStatus, Fields: map[string]string{"topic": r.text("topic"), "group": group}}
	tables := make([]fastjson, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		if only == "" || only == m.ClientID {
			asking.Go(func() {
				if answer, err := call(ctx, m, question); err == nil && answer.Code == remoting.Success {
					tables[i] = offsetsIn(answer.Body)
				}
			})
		}
	}
	asking.Wait()
	var pairs []any
	for i, table := range tables {
		if table != nil {
			pairs = append(pairs, members[i].ClientID, table)
		}
	}
	return remoting.BodyPacket(object("consumerTable", object(pairs...)))
}

// maxStatusBytes is ample for the offsets of all of a topic's queues.
const maxStatusBytes = 1 << 20

// offsetTable matches a member's table of queues and offsets and nothing else, so that no member can
// spoil the answer for the others.
var offsetTable = regexp.MustCompile(`"messageQueueTable":(\{(?:` + offsetEntry + `(?:,` + offsetEntry + `)*)?\})`)

const offsetEntry = `\{"brokerName":"[^"\\]*","queueId":\d+,"topic":"[^"\\]*"\}:-?\d+`

func offsetsIn(status []byte) fastjson {
	if match := offsetTable.FindSubmatch(status[:min(len(status), maxStatusBytes)]); match != nil {
		return bytes.Clone(match[1])
	}
	return nil
}
