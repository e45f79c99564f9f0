package broker

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/cluster/simnet"
)

// The simulation runs whole nodes under a fake clock, network and disk. A seed decides the faults and the
// clients' choices. It does not decide how goroutines interleave, so a failure may need several runs.

var (
	simFirst = flag.Uint64("sim.first", 1, "the first seed of the cluster simulation")
	simSeeds = flag.Uint64("sim.seeds", 24, "how many seeds it runs")
	simLog   = flag.Bool("sim.log", false, "print its faults and the nodes' logs")
)

const (
	// faultyTime is how long faults and clients run, and healingTime how long the cluster then has to recover.
	faultyTime  = 8 * time.Second
	healingTime = 2 * time.Minute
)

type simulation struct {
	seed    uint64
	flaw    flaw
	network *simnet.Network
	began   time.Time
	history simHistory
	// background is whatever must end before the bubble does.
	background sync.WaitGroup

	mu       sync.Mutex
	nodes    []*simNode
	seen     map[string]bool
	failures []error
	// damaged is the one node whose disk has been tampered with.
	damaged *simNode
}

// A flaw is a deliberate one, for the simulation to catch.
type flaw int

const (
	sound flaw = iota
	syncsComeLate
	readsNotRefreshed
)

func (s *simulation) random(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(s.seed, stream)) }

func (s *simulation) failf(format string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = append(s.failures, fmt.Errorf(format, args...))
}

func (s *simulation) logf(format string, args ...any) {
	if *simLog {
		fmt.Printf("%8.3f %s\n", time.Since(s.began).Seconds(), fmt.Sprintf(format, args...))
	}
}

func (s *simulation) saw(event string, happened bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen[event] = s.seen[event] || happened
}

// await reports whether a condition came to hold in time.
func (s *simulation) await(what string, condition func() error) bool {
	for deadline := time.Now().Add(healingTime); ; time.Sleep(100 * time.Millisecond) {
		err := condition()
		if err == nil {
			return true
		}
		if time.Now().After(deadline) {
			s.failf("no progress: waited in vain for %s: %w", what, err)
			return false
		}
	}
}

func simulate(t *testing.T, seed uint64, f flaw) (seen map[string]bool, err error) {
	synctest.Test(t, func(*testing.T) {
		s := &simulation{seed: seed, flaw: f, network: simnet.New(), began: time.Now(), seen: map[string]bool{}}
		defer time.AfterFunc(10*healingTime, func() { panic("the simulation is stuck") }).Stop()
		s.run()
		for _, n := range s.members() {
			n.stop()
		}
		s.background.Wait()
		time.Sleep(time.Second) // The loser of a race for a lease or a timer may still be pausing.
		seen, err = s.seen, errors.Join(s.failures...)
	})
	return seen, err
}

func (s *simulation) run() {
	s.found()
	if !s.await("a cluster", s.settled) || !s.await("the topics", func() error { return declareTopics(s.members()[0].running().broker) }) {
		return
	}
	stop := make(chan struct{})
	var clients sync.WaitGroup
	s.startClients(&clients, stop)
	s.misbehave(faultyTime)
	close(stop)
	s.heal()
	done := make(chan struct{})
	s.background.Go(func() { clients.Wait(); close(done) })
	if s.await("the clients", func() error {
		s.supervise()
		if !isClosed(done) {
			return errors.New("one has no answer")
		}
		return nil
	}) {
		s.check()
	}
}

func TestClusterSimulation(t *testing.T) {
	seeds := *simSeeds
	if testing.Short() {
		seeds /= 6
	}
	counts := map[string]uint64{}
	for seed := *simFirst; seed < *simFirst+seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			seen, err := simulate(t, seed, sound)
			if err != nil {
				t.Error(err)
			}
			for event, happened := range seen {
				if happened {
					counts[event]++
				}
			}
		})
	}
	t.Logf("of %d seeds, those with each event: %v", seeds, counts)
	for _, event := range []string{"election", "truncation", "snapshot", "recycling"} {
		if seeds >= 200 && counts[event] < seeds/10 {
			t.Errorf("only %d of %d seeds had a %s", counts[event], seeds, event)
		}
	}
}

func TestClusterSimulationCatchesFlaws(t *testing.T) {
	for f, complaint := range map[flaw]string{syncsComeLate: "was acknowledged", readsNotRefreshed: "not linearizable"} {
		caught := false
		for seed := uint64(1); seed <= 200 && !caught; seed++ {
			_, err := simulate(t, seed, f)
			caught = err != nil && strings.Contains(err.Error(), complaint)
		}
		if !caught {
			t.Errorf("no run said %q", complaint)
		}
	}
}
