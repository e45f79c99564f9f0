//go:build interop && linux

package cluster

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/tribus/internal/binarytest"
)

var (
	duration = flag.Duration("duration", time.Minute, "how long to go on with faults")
	seed     = flag.Uint64("seed", 0, "chooses the faults; zero takes a new one")
)

// These are set for the test's own second process, which runs in the clients' namespace.
const networkVariable, binaryVariable = "CHAOS_NETWORK", "CHAOS_BINARY"

const (
	maxPause = 3 * time.Second
	// A fault outlasts maxPause, so that publishing cannot resume only because it was healed.
	minFault, maxFault = maxPause + time.Second, 8 * time.Second
	// patience covers a few of the RocketMQ client's route polls and heartbeats, which are 30 s apart.
	patience = 3 * time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(networkVariable) == "" {
		binarytest.Main(m)
	} else {
		m.Run()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestChaos(t *testing.T) {
	if n := os.Getenv(networkVariable); n != "" {
		runChaos(t, startNodes(t, network(n), os.Getenv(binaryVariable)))
		return
	}
	n := newNetwork(t)
	inside := exec.Command("ip", slices.Concat([]string{"netns", "exec", string(n)}, os.Args)...)
	inside.Env = append(os.Environ(), networkVariable+"="+string(n), binaryVariable+"="+binarytest.Command(t).Path)
	inside.Stdout, inside.Stderr, inside.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(t, inside.Run())
}

func runChaos(t *testing.T, ns *nodes) {
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Logf("seed %d", *seed)
	random := rand.New(rand.NewPCG(*seed, 0))

	flows := []*flow{jetStreamFlow(t), daprFlow(ns), streamingFlow(t), orderedFlow(t), transactionalFlow(t)}
	publishing, stop := context.WithCancel(t.Context())
	var publishers sync.WaitGroup
	defer publishers.Wait()
	defer stop()
	for _, f := range flows {
		publishers.Go(func() { f.run(publishing) })
	}
	awaitResumed(t, flows, time.Now())

	worst := map[*flow]time.Duration{}
	var deck []int
	for end := time.Now().Add(*duration); time.Now().Before(end) && !t.Failed(); deck = deck[1:] {
		if len(deck) == 0 {
			deck = random.Perm(len(faults))
		}
		fault := faults[deck[0]]
		topic := []string{streamName, daprTopic, streamName, daprTopic, orderedTopic, transactionalTopic}[random.IntN(6)]
		node := ns.leaderOf(topic)
		heal := fault.strike(ns, node)
		struck := time.Now()
		time.Sleep(minFault + time.Duration(random.Int64N(int64(maxFault-minFault))))
		for _, undo := range heal {
			undo()
		}
		ns.awaitReady()
		awaitResumed(t, flows, time.Now())

		pauses := map[string]time.Duration{}
		for _, f := range flows {
			if pauses[f.name], _ = f.pauseAfter(struck); fault.isDeath && f.isTimed {
				worst[f] = max(worst[f], pauses[f.name])
			}
		}
		t.Logf("%s, of %s, which led %s: publishing resumed after %v", fault.name, nameOf(node), topic, pauses)
	}

	stop()
	publishers.Wait()
	within(patience, func() bool {
		return !slices.ContainsFunc(flows, func(f *flow) bool { return len(f.undelivered()) > 0 })
	})
	for _, f := range flows {
		if f.report(); worst[f] > maxPause {
			t.Errorf("%s: publishing took %v to resume after a leader's death, and may take %v", f.name, worst[f], maxPause)
		} else if worst[f] > 0 {
			t.Logf("%s: publishing took at most %v to resume after a leader's death", f.name, worst[f])
		}
	}
}

// awaitResumed waits until each flow has had a publish from after a moment acknowledged.
func awaitResumed(t *testing.T, flows []*flow, moment time.Time) {
	for _, f := range flows {
		if !within(patience, func() bool { _, resumed := f.pauseAfter(moment); return resumed }) {
			f.mu.Lock()
			defer f.mu.Unlock()
			t.Fatalf("%s: publishing has not resumed: %v", f.name, f.lastError)
		}
	}
}

// within polls, and reports whether something happened in time.
func within(limit time.Duration, happened func() bool) bool {
	deadline := time.Now().Add(limit)
	for tick := time.Tick(publishInterval); !happened(); <-tick {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
