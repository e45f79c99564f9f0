package cluster

import (
	"errors"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/store/disk/simdisk"
)

func TestSoleVoterReadsWhatItAcknowledgedBeforeACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startCluster(t, "a").nodes[0]
		must(t, n.submit(1, 1).wait())
		// The commit index is not in the journal yet.
		image := n.disk.Kill()
		n.stop()
		n.disk = image
		n.start()
		must(t, n.submit(1, 0).wait())
		if n.appliedProposals() != 1 {
			t.Error("a read ended before an acknowledged proposal was applied")
		}
	})
}

// lagging returns a leader, and a follower that needs a snapshot of shard 1 and is slow to install it.
func lagging(t *testing.T) (leader, follower *testNode) {
	c := startCluster(t, "a", "b", "c")
	leader, follower = c.nodes[0], c.nodes[2]
	c.ledBy(leader)
	follower.stop()
	// Without a spill, the leader forgets what the follower lacks.
	setSpillBytes := func(bytes int64) {
		l := leader.byShard[1].log
		l.mu.Lock()
		defer l.mu.Unlock()
		l.spill.maxBytes = bytes
	}
	setSpillBytes(0)
	must(t, leader.submit(1, 2<<10).wait())
	time.Sleep(2 * tick)
	setSpillBytes(leader.options.SpillBytes)
	follower.installTime = 5 * time.Second
	follower.start()
	return leader, follower
}

func TestOneSnapshotIsEnoughUnderContinuousWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := lagging(t)
		await(t, "the follower to catch up", func() bool {
			before := leader.ShardStatus(1).Applied
			must(t, leader.submit(1, 1).wait())
			return follower.ShardStatus(1).Applied >= before
		})
		if got := follower.Counters().Snapshots; got != 1 {
			t.Errorf("it took %d snapshots", got)
		}
	})
}

func TestRequestsFailSoonAndWithNoEffectDuringAFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader, follower := lagging(t)
		time.Sleep(leaderlessPatience)
		before := leader.appliedProposals()
		if err := follower.submit(1, 1).wait(); !errors.Is(err, ErrUnavailable) || follower.Counters().Snapshots != 0 {
			t.Errorf("got %v, after %d snapshots", err, follower.Counters().Snapshots)
		}
		if leader.appliedProposals() != before {
			t.Error("the proposal took effect")
		}
	})
}

func TestLongFrameCausesNoElection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t, "a", "b", "c")
		leader := c.nodes[0]
		c.ledBy(leader)
		terms := func() uint64 { return leader.ShardStatus(0).Term + leader.ShardStatus(1).Term }
		before := terms()
		c.bytesPerTick.Store(4 << 10)
		must(t, leader.submit(1, 50*4<<10).wait())
		if terms() != before {
			t.Error("there was an election")
		}
		c.bytesPerTick.Store(0)
		time.Sleep(time.Second)
	})
}

func TestLargeProposalIsNotForwardedAgainWhileOnItsWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t, "a", "b")
		c.ledBy(c.nodes[0])
		const bytes = 8 << 20
		c.bytesPerTick.Store(2 << 20)
		must(t, c.nodes[1].submit(1, bytes).wait())
		time.Sleep(time.Second)
		if sent := c.nodes[1].sentBytes.Load(); sent >= 2*bytes {
			t.Errorf("it sent %d bytes", sent)
		}
	})
}

func TestLeaderStopsTakingEntriesThatCannotCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t, "a", "b")
		leader := c.nodes[0]
		c.ledBy(leader)
		c.nodes[1].diskStuck.Store(true)
		leader.submit(1, 1)
		time.Sleep(tick)
		l := leader.byShard[1].log
		l.mu.Lock()
		l.bytes += 2 * maxBacklogBytes // As if that much had piled up.
		l.mu.Unlock()
		last := l.lastIndex()
		leader.submit(1, 1)
		if time.Sleep(time.Second); l.lastIndex() != last {
			t.Error("the log grew")
		}
	})
}

func TestRemoveLeavesANodeThatMayLead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t, "a", "b")
		c.ledBy(c.nodes[0])
		if err := c.nodes[1].Remove(t.Context(), "a"); !errors.Is(err, ErrRefused) {
			t.Errorf("got %v", err)
		}
	})
}

func TestOthersFollowANodeToItsNewAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startCluster(t, "a", "b", "c")
		other, mover := c.nodes[0], c.nodes[2]
		for _, address := range []string{"second:6222", "third:6222", "c:6222", "empty:6222"} {
			mover.stop()
			mover.peers = maps.Clone(mover.peers)
			if mover.peers["c"] = address; address == "empty:6222" {
				mover.disk = simdisk.New()
			}
			mover.start()
			await(t, "the node at "+address, func() bool { return mover.Ready() == nil })
			if address == "third:6222" {
				other.stop()
				other.start()
			}
			await(t, "a link to "+address, func() bool { return other.links.reaches(mover.id.Load()) })
		}
	})
}
