package admin

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"example.com/tribus/internal/cluster"
)

const (
	clusterPath = "/api/cluster"
	nodesPath   = clusterPath + "/nodes/"
	drainPath   = "/drain" // follows a node's path
	topicsPath  = "/api/topics"
)

// ClusterStatus is the answer to GET /api/cluster: the cluster as one node sees it.
type ClusterStatus struct {
	// ID is empty until the cluster has formed.
	ID string `json:"id"`
	// Node is the one that answered, and Ready and Problem are about it.
	Node    string        `json:"node"`
	Ready   bool          `json:"ready"`
	Problem string        `json:"problem,omitempty"`
	Nodes   []NodeStatus  `json:"nodes"`
	Shards  []ShardStatus `json:"shards"`
}

// Find returns the member with that name, or nil. While a lost disk is being
// replaced there are two, and this is the one that is leaving.
func (c *ClusterStatus) Find(name string) *NodeStatus {
	if i := slices.IndexFunc(c.Nodes, func(n NodeStatus) bool { return n.Name == name }); i >= 0 {
		return &c.Nodes[i]
	}
	return nil
}

// NodeStatus describes one member.
type NodeStatus struct {
	Name      string              `json:"name"`
	Address   string              `json:"address"`
	State     cluster.MemberState `json:"state"`
	Reachable bool                `json:"reachable"`
	// Leads and Current count the shards that it leads, and in which it votes and has caught up.
	Leads   int `json:"leads"`
	Current int `json:"current"`
	// Lag is how many entries it has yet to apply, over all shards.
	Lag uint64 `json:"lag"`
}

// ShardStatus describes one shard.
type ShardStatus struct {
	Shard int    `json:"shard"`
	Term  uint64 `json:"term"`
	Replication
}

// Replication says where a shard or a topic is kept.
type Replication struct {
	// Leader is empty during an election, and on a single node.
	Leader string `json:"leader"`
	// Replicas counts the nodes whose copies count towards a majority.
	Replicas int `json:"replicas"`
	// Current counts those of them that are reachable and caught up.
	Current int `json:"current"`
}

// TopicStatus is one element of the answer to GET /api/topics.
type TopicStatus struct {
	Name     string `json:"name"`
	Messages uint64 `json:"messages"`
	Bytes    uint64 `json:"bytes"`
	Replication
}

// Topics lists the topics, in order of name.
func (c *Client) Topics(ctx context.Context) (topics []TopicStatus, err error) {
	err = c.ask(ctx, http.MethodGet, topicsPath, nil, &topics)
	return topics, err
}

// Cluster returns the cluster as the server sees it.
func (c *Client) Cluster(ctx context.Context) (*ClusterStatus, error) {
	return c.askCluster(ctx, http.MethodGet, clusterPath, nil)
}

// AddNode makes a node a member. It votes once it has started and caught up.
func (c *Client) AddNode(ctx context.Context, name, address string) (*ClusterStatus, error) {
	return c.askCluster(ctx, http.MethodPut, nodesPath+url.PathEscape(name), url.Values{"address": {address}})
}

// RemoveNode begins to take a node out of the cluster.
func (c *Client) RemoveNode(ctx context.Context, name string) (*ClusterStatus, error) {
	return c.askCluster(ctx, http.MethodDelete, nodesPath+url.PathEscape(name), nil)
}

// DrainNode begins to move leadership off a node, or lets it lead again.
func (c *Client) DrainNode(ctx context.Context, name string, draining bool) (*ClusterStatus, error) {
	method := http.MethodPut
	if !draining {
		method = http.MethodDelete
	}
	return c.askCluster(ctx, method, nodesPath+url.PathEscape(name)+drainPath, nil)
}

func (c *Client) askCluster(ctx context.Context, method, path string, query url.Values) (*ClusterStatus, error) {
	var status ClusterStatus
	if err := c.ask(ctx, method, path, query, &status); err != nil {
		return nil, err
	}
	if status.Node == "" {
		return nil, c.foreign("200 OK")
	}
	return &status, nil
}

// CheckRemoval says why the node that gave this status will not remove the named one.
func (c *ClusterStatus) CheckRemoval(name string) error {
	switch {
	case c.Find(name) == nil:
		return fmt.Errorf("the cluster has no node %q", name)
	case name == c.Node:
		return errRemovesItself(name)
	}
	return nil
}

// A node that removed itself would exit before it could report the outcome.
func errRemovesItself(name string) error {
	return fmt.Errorf("node %s does not remove itself: send this to another node's admin port", name)
}
