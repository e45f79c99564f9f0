package admin

import (
	"net/http"
	"reflect"
	"strings"
	"testing"

	"example.com/tribus/internal/broker/brokertest"
	"example.com/tribus/internal/cluster"
)

func TestASingleServerHasOneReplicaAndNoCluster(t *testing.T) {
	f := start(t, Options{})
	f.publish("orders", "hello")
	topics, err := f.client.Topics(f.ctx)
	if err != nil || len(topics) != 1 || topics[0].Messages != 1 || topics[0].Replication != (Replication{Replicas: 1, Current: 1}) {
		t.Errorf("got %+v and %v", topics, err)
	}
	if status, answer := f.request("GET", clusterPath, ""); status != http.StatusNotFound || !strings.Contains(answer, "--node") {
		t.Errorf("got %d %s", status, answer)
	}
}

func TestChangesThatAreRefused(t *testing.T) {
	b := brokertest.Cluster(t, 1)[0].Broker
	f, self := start(t, Options{Broker: b, Health: b.Cluster().Ready}), b.Cluster().Name()
	for _, c := range []struct {
		method, path string
		status       int
		text         string
	}{
		{"PUT", "x", http.StatusBadRequest, "not an address"},
		{"PUT", "x%0Ay?address=127.0.0.1:1", http.StatusConflict, "cannot name a node"},
		{"PUT", "x?address=192.0.2.1", http.StatusConflict, "only loopback addresses"},
		{"PUT", self + "?address=127.0.0.1:1", http.StatusConflict, "already"},
		{"DELETE", self, http.StatusConflict, "does not remove itself"},
		{"DELETE", "x", http.StatusNotFound, "no such node"},
		{"PUT", self + drainPath, http.StatusConflict, "no node would be left"},
	} {
		if status, answer := f.request(c.method, nodesPath+c.path, ""); status != c.status || !strings.Contains(answer, c.text) {
			t.Errorf("%s %s: got %d %s, want %d %s", c.method, c.path, status, answer, c.status, c.text)
		}
	}
	if status, _ := f.request("PUT", nodesPath+"x?address=127.0.0.1:1", "", "Origin", "http://page.example"); status != http.StatusForbidden {
		t.Errorf("a web page got %d", status)
	}
	if status, err := f.client.Cluster(f.ctx); err != nil || len(status.Nodes) != 1 || status.Nodes[0].State != cluster.Voting {
		t.Errorf("got %+v and %v", status, err)
	}
}

func TestOnlyVotersThatKeepUpAreCurrent(t *testing.T) {
	got := describeCluster(cluster.Status{
		Members: []cluster.MemberStatus{
			{Name: "replaced", State: cluster.Leaving}, {Name: "replaced", State: cluster.Voting, Reachable: true},
			{Name: "slow", Reachable: true}, {Name: "learner", Reachable: true},
		},
		Shards: []cluster.ShardStatus{{Replicas: []cluster.ReplicaStatus{
			{Name: "replaced", Voter: true}, {Name: "replaced", Voter: true, Reachable: true, Lag: maxCurrentLag},
			{Name: "slow", Voter: true, Reachable: true, Lag: maxCurrentLag + 1}, {Name: "learner", Reachable: true},
		}}},
	}, nil)
	var current []int
	for _, node := range got.Nodes {
		current = append(current, node.Current)
	}
	if !reflect.DeepEqual(current, []int{0, 1, 0, 0}) || got.Shards[0].Replication != (Replication{Replicas: 3, Current: 1}) {
		t.Errorf("got %+v", got)
	}
}
