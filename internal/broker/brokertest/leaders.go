package brokertest

import (
	"slices"
	"testing"
	"time"

	"example.com/tribus/internal/cluster"
)

// AwaitSpread waits until each node leads its share of the shards, and all agree on who leads which.
// Until then, leaders move by themselves.
func AwaitSpread(t testing.TB, nodes ...*Node) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !spread(nodes); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the leaders did not spread")
		}
	}
}

func spread(nodes []*Node) bool {
	shards, leads := nodes[0].Broker.Cluster().Status().Shards, map[string]int{}
	for _, s := range shards {
		leads[s.Leader]++
	}
	share := len(shards) / len(nodes)
	sameLeader := func(a, b cluster.ShardStatus) bool { return a.Leader != "" && a.Leader == b.Leader }
	return !slices.ContainsFunc(nodes, func(n *Node) bool {
		return leads[n.Name] < share || leads[n.Name] > share+1 || !slices.EqualFunc(shards, n.Broker.Cluster().Status().Shards, sameLeader)
	})
}
