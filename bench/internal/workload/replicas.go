package workload

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/bench/internal/rawnats"
	"example.com/tribus/bench/internal/server"
)

var clusterWorkloads = []*Workload{
	replicated("leader", "the stream's leader", true),
	replicated("follower", "a node that does not lead the stream", false),
}

func replicated(name, node string, atLeader bool) *Workload {
	return &Workload{
		Name: "replicas/" + name,
		About: "Publish with ack, 128 B, to a stream with three replicas, through " + node + ". " + aboutInFlight +
			" CPU and memory are summed over the nodes.",
		Messages:       3_000_000,
		DurablePublish: true,
		Tribus:         server.TribusCluster,
		Peers:          []Peer{{Server: server.JetStreamCluster, Messages: 1_000_000, Target: 3}},
		drive:          func(ctx context.Context, t *Trial) error { return publishReplicated(ctx, t, atLeader) },
	}
}

func publishReplicated(ctx context.Context, t *Trial, atLeader bool) error {
	js, err := connectJetStream(ctx, t)
	if err != nil {
		return err
	}
	leader, err := createReplicated(ctx, js, len(t.Nodes))
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(t.Nodes))
	node := names[slices.IndexFunc(names, func(name string) bool { return (name == leader) == atLeader })]
	publisher, err := dialRequester(ctx, t.Nodes[node], newBodies(smallBytes, t.Seed))
	if err != nil {
		return err
	}
	if err := t.Measure(func() error { return publisher.publishPipelined(t.Messages) }); err != nil {
		return err
	}
	if now, err := settledLeader(ctx, js, 0); err != nil {
		return err
	} else if now != leader {
		return fmt.Errorf("the lead moved from %s to %s during the run", leader, now)
	}
	return checkHoldings(ctx, js, streamName, holdings{Messages: t.Messages, Subjects: 1, LastSequence: t.Messages})
}

// createReplicated makes the stream once the cluster can, and returns its leader once all replicas are there.
func createReplicated(ctx context.Context, js jetstream.JetStream, replicas int) (leader string, err error) {
	const attemptTime = time.Second
	for began := time.Now(); time.Since(began) < rawnats.Patience; {
		attempt, cancel := context.WithTimeout(ctx, attemptTime)
		_, err = js.CreateStream(attempt, jetstream.StreamConfig{Name: streamName, Subjects: []string{subject}, Replicas: replicas})
		if err == nil {
			leader, err = settledLeader(attempt, js, replicas-1)
		}
		if cancel(); err == nil {
			return leader, nil
		}
		if err := pause(ctx, attemptTime/10); err != nil {
			return "", err
		}
	}
	return "", fmt.Errorf("the stream got no leader: %w", err)
}

// settledLeader fails unless the stream has a leader, and this many followers that are current.
func settledLeader(ctx context.Context, js jetstream.JetStream, followers int) (string, error) {
	stream, err := js.Stream(ctx, streamName)
	if err != nil {
		return "", err
	}
	cluster := stream.CachedInfo().Cluster
	current := slices.DeleteFunc(cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current })
	if cluster.Leader == "" || len(current) < followers {
		return "", fmt.Errorf("the stream has the leader %q and %d current followers", cluster.Leader, len(current))
	}
	return cluster.Leader, nil
}
