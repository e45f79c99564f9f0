// Package nodes is what JetStream asks of, and says about, the other nodes of a cluster.
package nodes

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/cluster/peer"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/router"
)

const (
	catchUpService = "jetstream.catch-up"
	// askPatience bounds what a node that is slow, or has just been cut off, adds to a request.
	askPatience = 2 * time.Second
)

// Nodes is one node's view of its cluster. Its methods are safe for concurrent use.
type Nodes struct {
	// Name is the cluster's.
	Name string

	broker  *broker.Broker
	router  *router.Router
	network *peer.Network
}

// New returns nil on a single node.
func New(b *broker.Broker, r *router.Router, name string) *Nodes {
	if b.Cluster() == nil {
		return nil
	}
	return &Nodes{Name: name, broker: b, router: r, network: b.Cluster().Network()}
}

// Self returns this node's name.
func (n *Nodes) Self() string { return n.network.Name() }

// Count returns how many nodes the cluster has.
func (n *Nodes) Count() int { return 1 + len(n.network.Nodes()) }

// Answer serves the questions that other nodes put to a service.
func Answer[Q, A any](n *Nodes, service string, answer func(Q) (A, error)) {
	n.network.HandleCalls(service, func(_ context.Context, _ string, request []byte) ([]byte, error) {
		var question Q
		if err := json.Unmarshal(request, &question); err != nil {
			return nil, err
		}
		a, err := answer(question)
		return api.Encode(a), err
	})
}

// Ask puts a question to another node.
func Ask[A any](n *Nodes, node, service string, question any) (answer A, err error) {
	if n.router.Link(node) == 0 {
		return answer, broker.ErrUnavailable
	}
	ctx, cancel := context.WithTimeout(context.Background(), askPatience)
	defer cancel()
	response, err := n.network.Call(ctx, node, service, api.Encode(question))
	if err == nil {
		err = json.Unmarshal(response, &answer)
	}
	return answer, err
}

// AskAll returns the answers of the other nodes that give one in time.
func AskAll[A any](n *Nodes, service string, question any) (answers []A) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, node := range n.broker.Replicas().Replicas {
		if !node.Reachable || node.Name == n.Self() {
			continue
		}
		asking.Go(func() {
			if answer, err := Ask[A](n, node.Name, service, question); err == nil {
				mu.Lock()
				defer mu.Unlock()
				answers = append(answers, answer)
			}
		})
	}
	asking.Wait()
	return answers
}

// Spread waits until every node in reach knows a stream's settings and consumers as this one does. A
// publish or a pull is matched against what its own node knows, without a round trip, so whoever makes
// a change calls this before answering. It does nothing if n is nil.
func (n *Nodes) Spread(t *broker.Topic) {
	if n != nil {
		AskAll[struct{}](n, catchUpService, t.Name())
	}
}

// ServeSpread answers other nodes' [Nodes.Spread], once the broker has caught up and then has returned.
func (n *Nodes) ServeSpread(then func()) {
	Answer(n, catchUpService, func(topic string) (struct{}, error) {
		// A node that is still catching up would hold up every change until it has.
		if err := n.broker.Cluster().Ready(); err != nil {
			return struct{}{}, err
		}
		err := api.Refresh(n.broker, n.broker.Topic(topic))
		then()
		return struct{}{}, err
	})
}
