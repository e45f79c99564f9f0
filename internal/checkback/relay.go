package checkback

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
)

const (
	relayService = "check-back"
	relayTimeout = time.Second
	// This many questions are relayed at once, while that many more wait. Any others
	// come up again.
	maxRelays        = 4
	maxWaitingRelays = 1024
)

var errNoParty = errors.New("nobody on this node answers for the message")

type relayed struct {
	Topic string
	Held  broker.Seq
	Asks  int
}

// Relay passes the questions that nobody on this node answers for to the other nodes
// of its cluster, and takes theirs, until stop is called. Only a topic's leader
// raises questions, and a producer may be connected to any node.
func Relay(b *broker.Broker) (stop func()) {
	network := b.Cluster().Network()
	network.HandleCalls(relayService, func(_ context.Context, _ string, request []byte) ([]byte, error) {
		var q relayed
		if err := json.Unmarshal(request, &q); err != nil {
			return nil, err
		}
		return nil, askHere(b, q)
	})

	questions := make(chan relayed, maxWaitingRelays)
	leave := Join(b, Party{lastResort: true, Ask: func(t *broker.Topic, h *broker.Held, asks int, _ *broker.Batch) (time.Duration, bool) {
		select {
		case questions <- relayed{t.Name(), h.Seq, asks}:
		default:
		}
		return WhileAway(h, longestSearch), false // It is not known yet whether anybody will hear it.
	}})
	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	for range maxRelays {
		workers.Go(func() {
			for ctx.Err() == nil {
				select {
				case q := <-questions:
					askElsewhere(ctx, b, q)
				case <-ctx.Done():
				}
			}
		})
	}
	return func() { leave(); cancel(); workers.Wait() }
}

func askElsewhere(ctx context.Context, b *broker.Broker, q relayed) {
	request, _ := json.Marshal(q) // It has only strings and numbers.
	network := b.Cluster().Network()
	for _, node := range network.Nodes() {
		ctx, cancel := context.WithTimeout(ctx, relayTimeout)
		_, err := network.Call(ctx, node, relayService, request)
		if cancel(); err == nil {
			return
		}
	}
}

func askHere(b *broker.Broker, q relayed) error {
	mu.Lock()
	d := desks[b]
	mu.Unlock()
	topic := b.Topic(q.Topic)
	if d == nil || topic == nil {
		return errNoParty
	}
	asked, then := false, b.NewBatch()
	err := topic.GetHeld(q.Held, func(h *broker.Held) {
		if p := d.choose(h, q.Asks); p != nil && !p.lastResort {
			_, asked = p.Ask(topic, h, q.Asks, then)
		}
	})
	if then.Len() > 0 {
		then.Submit(nil)
	}
	if err == nil && !asked {
		return errNoParty
	}
	return err
}
