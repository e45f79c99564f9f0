package admin

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/cluster/peer"
)

// maxCurrentLag is how many entries a replica may be behind and still count as
// current. Nodes report their progress ten times a second, so under load even
// one that keeps up seems to lag.
const maxCurrentLag = 1000

var (
	errNoCluster = errors.New("this server is not a node of a cluster: it was started without --node")
	errPlain     = errors.New("the nodes have no secret or certificates, so they can reach only loopback addresses: restart them with --cluster-secret-file first")
)

// clusterHandler answers with the cluster's status, after change if that is not nil.
func (s *Server) clusterHandler(change func(*cluster.Node, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		node := s.opts.Broker.Cluster()
		if node == nil {
			refuse(w, http.StatusNotFound, errNoCluster)
			return
		}
		if change != nil {
			if err := change(node, r); err != nil {
				refuse(w, statusOf(err), err)
				return
			}
		}
		answer(w, http.StatusOK, describeCluster(node.Status(), s.opts.Health()))
	}
}

func addNode(node *cluster.Node, r *http.Request) error {
	address, err := peer.ParseAddress(r.URL.Query().Get("address"))
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", broker.ErrInvalid, err)
	case !address.IsLoopback() && !node.Network().Encrypted():
		return errPlain
	}
	for _, m := range node.Status().Members {
		if m.Address == address.String() && m.Name != r.PathValue("node") {
			return fmt.Errorf("%s is the address of node %s", address, m.Name)
		}
	}
	return node.Add(r.Context(), r.PathValue("node"), address.String())
}

func removeNode(node *cluster.Node, r *http.Request) error {
	if r.PathValue("node") == node.Name() {
		return errRemovesItself(node.Name())
	}
	return node.Remove(r.Context(), r.PathValue("node"))
}

func drainNode(node *cluster.Node, r *http.Request) error {
	return node.Drain(r.Context(), r.PathValue("node"), r.Method == http.MethodPut)
}

func (s *Server) topics(w http.ResponseWriter, _ *http.Request) {
	topics := []TopicStatus{}
	for _, topic := range s.opts.Broker.Topics() {
		if topic.Config().Origin == broker.Internal {
			continue
		}
		state, replication := topic.State(), Replication{Replicas: 1, Current: 1}
		if s.opts.Broker.Cluster() != nil {
			replication = describeShard(topic.Replicas())
		}
		topics = append(topics, TopicStatus{topic.Name(), state.Messages, state.Bytes, replication})
	}
	answer(w, http.StatusOK, topics)
}

func describeCluster(status cluster.Status, problem error) ClusterStatus {
	c := ClusterStatus{ID: status.Cluster, Node: status.Node, Ready: problem == nil, Nodes: []NodeStatus{}}
	if problem != nil {
		c.Problem = strings.ReplaceAll(problem.Error(), "\n", "; ")
	}
	current := make(map[string]int)
	for _, shard := range status.Shards {
		c.Shards = append(c.Shards, ShardStatus{int(shard.Shard), shard.Term, describeShard(shard)})
		for _, replica := range shard.Replicas {
			if isCurrent(replica) {
				current[replica.Name]++
			}
		}
	}
	for _, m := range status.Members {
		node := NodeStatus{Name: m.Name, Address: m.Address, State: m.State, Reachable: m.Reachable, Leads: m.Leads, Lag: m.Lag}
		if m.Reachable { // Otherwise the count could be that of its replacement.
			node.Current = current[m.Name]
		}
		c.Nodes = append(c.Nodes, node)
	}
	return c
}

func describeShard(shard cluster.ShardStatus) Replication {
	r := Replication{Leader: shard.Leader}
	for _, replica := range shard.Replicas {
		if replica.Voter {
			r.Replicas++
		}
		if isCurrent(replica) {
			r.Current++
		}
	}
	return r
}

func isCurrent(r cluster.ReplicaStatus) bool { return r.Voter && r.Reachable && r.Lag <= maxCurrentLag }
