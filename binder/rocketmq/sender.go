package rocketmq

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"os"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/apache/rocketmq-client-go/v2/primitive"
	mq "github.com/apache/rocketmq-client-go/v2/producer"
	"github.com/apache/rocketmq-client-go/v2/rlog"
)

// A sender is rocketmq-client-go's producer, kept apart from every other in the process.
type sender struct {
	client interface {
		SendSync(context.Context, ...*primitive.Message) (*primitive.SendResult, error)
		Shutdown() error
	}
	turn atomic.Uint32
	// queueCounts has an int for each topic that has been sent to.
	queueCounts sync.Map
}

func startSender(s *settings) (*sender, error) {
	// Its one log is the whole process's, and says nothing that its errors do not.
	rlog.SetLogLevel(cmp.Or(s.logLevel, os.Getenv("ROCKETMQ_GO_LOG_LEVEL"), "fatal"))
	var nameServers []string
	for _, address := range s.connection.NameServers {
		// Without this prefix, which it drops, it takes only IP addresses.
		nameServers = append(nameServers, "http://"+address)
	}
	started := new(sender)
	client, err := mq.NewDefaultProducer(
		unshareConnectionSettings, mq.WithTls(s.connection.TLS != nil), mq.WithNameServer(nameServers),
		// Producers with one instance name would share their NameServers and credentials.
		mq.WithInstanceName(s.instance+"#"+rand.Text()[:12]),
		// In a group that has transactions, it would be asked about them and never answer.
		mq.WithGroupName(s.producerGroup+"-sender"),
		mq.WithCredentials(primitive.Credentials{AccessKey: s.connection.AccessKey, SecretKey: s.connection.SecretKey, SecurityToken: s.connection.SecurityToken}),
		mq.WithRetry(s.sendRetries), mq.WithSendMsgTimeout(s.sendTimeout), mq.WithQueueSelector(started),
	)
	if err != nil {
		return nil, err
	}
	started.client = client
	return started, client.Start()
}

// unshareConnectionSettings is an option that must come first. The default options
// point at one global value, so WithTls would switch every client in the process.
// That value's type cannot be named from here.
func unshareConnectionSettings[Options any](options *Options) {
	shared := reflect.ValueOf(options).Elem().FieldByName("RemotingClientConfig")
	own := reflect.New(shared.Type().Elem())
	own.Elem().Set(shared.Elem())
	shared.Set(own)
}

func (s *sender) stop() { _ = s.client.Shutdown() }

// A placement says which queue a message is for.
type placement struct {
	kind placementKind
	// number is a queue's, or a key's hash.
	number uint32
}

type placementKind string

const (
	anyQueue placementKind = ""
	byKey    placementKind = "key"
	byNumber placementKind = "number"
)

// placeByKey hashes as Dapr's component does, so both send a key to the same queue.
func placeByKey(key string) placement {
	hash := fnv.New32a()
	hash.Write([]byte(key))
	return placement{byKey, hash.Sum32()}
}

// merger returns a function that makes the placements of keys equal if they share a
// queue of the topic, as far as that is known.
func (s *sender) merger(topic string) func(placement) placement {
	count, known := s.queueCounts.Load(topic)
	return func(p placement) placement {
		if known && p.kind == byKey {
			p.number %= uint32(count.(int))
		}
		return p
	}
}

// Select implements the client's QueueSelector. A batch keeps nothing of its messages
// but their Queue, so the placement travels in that.
func (s *sender) Select(m *primitive.Message, queues []*primitive.MessageQueue, _ string) *primitive.MessageQueue {
	s.queueCounts.Store(m.Topic, len(queues))
	switch placementKind(m.Queue.BrokerName) {
	case byKey:
		return queues[uint32(m.Queue.QueueId)%uint32(len(queues))]
	case byNumber:
		for _, q := range queues {
			if q.QueueId == m.Queue.QueueId {
				return q
			}
		}
	case anyQueue:
	}
	return queues[s.turn.Add(1)%uint32(len(queues))]
}

// send stores messages of one topic in one queue, as one request.
func (s *sender) send(ctx context.Context, p placement, messages ...*primitive.Message) (*primitive.SendResult, error) {
	messages[0].Queue = &primitive.MessageQueue{BrokerName: string(p.kind), QueueId: int(p.number)}
	result, err := s.client.SendSync(ctx, messages...)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot send to %s: %w", messages[0].Topic, cmp.Or(ctx.Err(), err))
	case result.Status != primitive.SendOK:
		return nil, fmt.Errorf("the broker could not flush or replicate the message to %s in time", messages[0].Topic)
	}
	return result, nil
}
