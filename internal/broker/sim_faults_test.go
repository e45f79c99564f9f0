package broker

import (
	"context"
	"maps"
	"math/rand/v2"
	"path"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/store/disk/simdisk"
)

// misbehave brings on one fault after another. They overlap, and most end by themselves.
func (s *simulation) misbehave(duration time.Duration) {
	random := s.random(2)
	s.eachRoute(func(from, to string) { s.network.Delay(from, to, time.Duration(random.IntN(3))*time.Millisecond) })
	if s.flaw == syncsComeLate {
		s.loseLatestSyncs()
		return
	}
	// Losing a disk is within a cluster's means only while the others have everything.
	if random.IntN(4) == 0 {
		time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond)
		s.damage(random)
	} else if random.IntN(8) == 0 {
		s.changeMembers(random)
	}
	for end := time.Now().Add(duration); time.Now().Before(end); {
		time.Sleep(time.Duration(random.IntN(1200)) * time.Millisecond)
		if random.IntN(3) > 0 {
			s.supervise()
		}
		s.fault(random)
	}
}

// loseLatestSyncs cuts the power of a cluster that acknowledges a second before its syncs take effect.
func (s *simulation) loseLatestSyncs() {
	time.Sleep(time.Second)
	synctest.Wait()
	images := map[*simNode]*simdisk.Disk{}
	for _, n := range s.members() {
		images[n] = n.running().disk.PowerLoss(0)
	}
	time.Sleep(time.Second)
	for n, image := range images {
		n.running().end(true, func(*simdisk.Disk) *simdisk.Disk { return image })
	}
}

func (s *simulation) fault(random *rand.Rand) {
	nodes := s.members()
	n, other := nodes[random.IntN(len(nodes))], nodes[random.IntN(len(nodes))]
	length := time.Duration(100+random.IntN(3000)) * time.Millisecond
	cut := func(affects func(from, to string) bool) {
		s.eachRoute(func(from, to string) {
			if affects(from, to) {
				s.network.Cut(from, to, true)
				time.AfterFunc(length, func() { s.network.Cut(from, to, false) })
			}
		})
	}
	isolates := func(from, to string) bool { return from == n.name || to == n.name }
	faults := []struct {
		name string
		do   func()
	}{
		{"isolate", func() { cut(isolates) }},
		{"isolate and reset", func() {
			cut(isolates)
			time.AfterFunc(length-1, func() { s.eachRoute(s.network.Reset) })
		}},
		{"mute", func() { cut(func(from, _ string) bool { return from == n.name }) }},
		{"deafen", func() { cut(func(_, to string) bool { return to == n.name }) }},
		{"cut one way", func() { cut(func(from, to string) bool { return from == n.name && to == other.name }) }},
		{"lose what is in flight", func() { s.network.Reset(n.name, other.name) }},
		{"delay", func() { s.network.Delay(n.name, other.name, length/10) }},
		{"slow the disk", func() { n.syncDelay.Store(int64(length / 20)) }},
		{"stall the disk", func() {
			n.syncDelay.Store(int64(2 * length))
			time.AfterFunc(length, func() { n.syncDelay.Store(0) })
		}},
		{"pause", func() {
			n.pausedUntil.Store(now() + int64(length))
			cut(isolates)
		}},
		{"kill", func() {
			if p := n.running(); p != nil {
				p.end(false, (*simdisk.Disk).Kill)
			}
		}},
		{"stop", n.stop},
		{"lose power", func() { n.losePower(random) }},
		{"lose power soon", func() { n.losePowerSoon(random) }},
		{"lose power everywhere", func() {
			for _, n := range nodes {
				n.losePower(random)
			}
		}},
		{"step down", func() {
			shard := cluster.Shard(firstDataShard) + cluster.Shard(random.IntN(dataShards))
			if p := n.running(); p != nil {
				s.background.Go(func() { _ = p.broker.Cluster().StepDown(context.Background(), shard, "") })
			}
		}},
	}
	chosen := faults[random.IntN(len(faults))]
	s.logf("%s: %s, %s, %v", chosen.name, n.name, other.name, length)
	chosen.do()
}

func (s *simulation) eachRoute(visit func(from, to string)) {
	nodes := s.members()
	for _, from := range nodes {
		for _, to := range nodes {
			if from != to {
				visit(from.name, to.name)
			}
		}
	}
}

// damage empties one node's disk, or flips a bit in one of its files, or removes one.
func (s *simulation) damage(random *rand.Rand) {
	nodes := s.members()
	n := nodes[random.IntN(len(nodes))]
	s.mu.Lock()
	s.damaged, s.seen["damage"] = n, true
	s.mu.Unlock()
	n.losePower(random)
	files := filesIn(n.disk, "/data")
	file := files[random.IntN(len(files))]
	switch random.IntN(4) {
	case 0:
		s.logf("wipe %s", n.name)
		n.wipe()
	case 1:
		s.logf("remove %s of %s", file, n.name)
		must(n.disk.Remove(file))
	default:
		s.logf("flip a bit in %s of %s", file, n.name)
		n.disk.FlipBit(file, random.Int64N(got(n.disk.Stat(file)).Size()))
	}
}

// filesIn leaves out the empty ones, and the one without which a directory is refused as a stranger's.
func filesIn(d *simdisk.Disk, dir string) (files []string) {
	for _, name := range got(d.List(dir)) {
		if info := got(d.Stat(path.Join(dir, name))); info.IsDir() {
			files = append(files, filesIn(d, path.Join(dir, name))...)
		} else if info.Size() > 0 && name != "FORMAT" {
			files = append(files, path.Join(dir, name))
		}
	}
	return files
}

// changeMembers adds a node, and at times removes one too. The faults then meet both under way.
func (s *simulation) changeMembers(random *rand.Rand) {
	nodes := s.members()
	via, leaver := nodes[0].running().broker.Cluster(), nodes[1+random.IntN(len(nodes)-1)]
	joiner := s.addNode(maps.Clone(nodes[0].peers))
	s.await("a node to be added", func() error { return via.Add(context.Background(), joiner.name, joiner.peers[joiner.name]) })
	joiner.start()
	s.saw("addition", true)
	if random.IntN(2) == 0 {
		s.await("a node to be removed", func() error { return via.Remove(context.Background(), leaver.name) })
		leaver.leaving.Store(true)
		s.saw("removal", true)
	}
}

func (s *simulation) heal() {
	s.logf("heal")
	for _, n := range s.members() {
		n.pausedUntil.Store(0)
		n.syncDelay.Store(0)
		if p := n.running(); p != nil {
			p.disk.Observe(nil)
		}
	}
	s.eachRoute(func(from, to string) {
		s.network.Cut(from, to, false)
		s.network.Delay(from, to, 0)
	})
}
