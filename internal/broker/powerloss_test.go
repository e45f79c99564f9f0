package broker

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"example.com/tribus/internal/message"
	"example.com/tribus/internal/store/disk/simdisk"
	"example.com/tribus/internal/store/journal"
)

var seeds = flag.Int("seeds", 1, "how many workloads the power-loss and replay tests try")

// scaled picks the size of a test. Under -short it is small enough for the race detector.
func scaled(full, short int) int {
	if testing.Short() {
		return short
	}
	return full
}

// history is an uncrashed run: the state of each shard after each of its records.
type history struct {
	mu      sync.Mutex
	states  [shardCount]map[journal.Index]string
	applied [shardCount]journal.Index
}

func (h *history) record(s *shard, state string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.states[s.number] == nil {
		h.states[s.number] = map[journal.Index]string{}
	}
	h.states[s.number][s.applied], h.applied[s.number] = state, s.applied
}

func (h *history) visible() [shardCount]journal.Index {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.applied
}

// crash is what a power cut left, and what had been said or shown before it.
type crash struct {
	at      string
	disk    *simdisk.Disk
	visible [shardCount]journal.Index
	promises
}

// crashEverywhere runs a workload once, and returns a crash for each operation that it made on d.
func crashEverywhere(d *simdisk.Disk, seed uint64, steps int) (*history, []crash) {
	h, w := new(history), &workload{Rand: rand.New(rand.NewPCG(seed, 0))}
	var crashes []crash
	d.Observe(func(op simdisk.Op) {
		c := crash{at: fmt.Sprintf("seed %d, operation %d (%s %s)", seed, len(crashes), op.Kind, op.Path), visible: h.visible(), promises: w.promised()}
		// A third of the cuts lose all that is unsynced, and the rest lose some of it at random.
		c.disk = d.PowerLoss(uint64(len(crashes) * min(len(crashes)%3, 1)))
		crashes = append(crashes, c)
	})

	var b *Broker
	options := tinyOptions(d)
	options.applied = func(s *shard) { h.record(s, dump(b, s)) }
	b = got(Open(options))
	w.run(b, steps)
	must(b.Close())
	d.Observe(nil)
	time.Sleep(time.Minute) // The near timers are due at every recovery.
	return h, crashes
}

// check recovers from a crash, and says how the result breaks a promise or differs from the history.
func (h *history) check(c crash) (err error) {
	b, err := openStores(tinyOptions(c.disk))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Close()) }()
	for _, s := range b.shards {
		if s.applied < c.visible[s.number] {
			return fmt.Errorf("shard %d recovered %d records, but %d had been applied", s.number, s.applied, c.visible[s.number])
		}
		if s.applied == 0 {
			continue
		}
		s.mu.Lock()
		state := dump(b, s)
		s.mu.Unlock()
		if want := h.states[s.number][s.applied]; state != want {
			return fmt.Errorf("shard %d after record %d: %s", s.number, s.applied, firstDifference(state, want))
		}
	}
	if err := b.start(); err != nil {
		return err
	}
	return errors.Join(c.kept(b), c.fatesKept(b))
}

func firstDifference(got, want string) string {
	a, b := strings.Split(got+"(end)", "\n"), strings.Split(want+"(end)", "\n")
	for i := range min(len(a), len(b)) {
		if a[i] != b[i] {
			return fmt.Sprintf("line %d is\n%s\nand not\n%s", i, a[i], b[i])
		}
	}
	return "no difference"
}

// kept checks the promises as a client would, without a look inside the broker.
func (p promises) kept(b *Broker) error {
	if len(p.bodies) == 0 {
		return nil
	}
	t := b.Topic("ledger")
	if t == nil {
		return errors.New("the ledger is gone")
	}
	var bodies []string
	must(t.Read(0, func(r *Record) bool { bodies = append(bodies, string(r.Body)); return true }))
	if len(bodies) < len(p.bodies) || !slices.Equal(bodies[:len(p.bodies)], p.bodies) {
		return fmt.Errorf("%d messages were acknowledged, and the %d recovered do not begin with them", len(p.bodies), len(bodies))
	}
	if r := b.commit(func(batch *Batch) { batch.Append(t, 0, &message.Message{}) }); r.Err != nil || r.Seq != Seq(len(bodies)+1) {
		return fmt.Errorf("after %d messages, the next got %+v", len(bodies), r)
	}
	if offset, _ := t.CommittedOffset(audit, 0); offset < p.offset {
		return fmt.Errorf("offset %d was committed, and %d recovered", p.offset, offset)
	}

	g := t.Group(billing)
	b.commit(func(batch *Batch) { batch.NakAll(g) })
	var again []Seq
	got(g.Take(len(bodies)+1, func(d *Delivery) bool { again = append(again, d.Seq); return true }))
	if i := slices.IndexFunc(p.acked, func(seq Seq) bool { return slices.Contains(again, seq) }); i >= 0 {
		return fmt.Errorf("message %d came again after its ack was confirmed", p.acked[i])
	}
	return nil
}

// crashesInRecovery returns a second crash for each operation that recovering from c makes.
func (c crash) crashesInRecovery() (crashes []crash) {
	d := c.disk.Kill()
	d.Observe(func(op simdisk.Op) {
		second := c
		second.at += fmt.Sprintf(", then operation %d of recovery (%s %s)", len(crashes), op.Kind, op.Path)
		second.disk = d.PowerLoss(uint64(len(crashes) % 3))
		crashes = append(crashes, second)
	})
	b := got(openStores(tinyOptions(d)))
	must(b.Close())
	return crashes
}

func TestPowerLossAtEveryOperation(t *testing.T) {
	for seed := range uint64(*seeds) {
		synctest.Test(t, func(t *testing.T) {
			h, crashes := crashEverywhere(simdisk.New(), seed, 150)
			for _, crossed := range []string{"rename /data/journal/000000000004", "sync /data/topics", "remove /data/topics", ".tab", ".sst"} {
				if !slices.ContainsFunc(crashes, func(c crash) bool { return strings.Contains(c.at, crossed) }) {
					t.Errorf("the workload never got as far as %q", crossed)
				}
			}
			checked := 0
			for i, c := range crashes {
				if i%scaled(1, 13) != 0 {
					continue
				}
				all := []crash{c}
				if i%40 == 0 {
					all = append(c.crashesInRecovery(), c)
				}
				for _, c := range all {
					if err := h.check(c); err != nil {
						t.Fatalf("%s: %v", c.at, err)
					}
					checked++
				}
			}
			t.Logf("%d operations in the workload, and %d power cuts in it and in recovery", len(crashes), checked)
		})
	}
}

func TestPowerLossIsNoticedWithoutSyncs(t *testing.T) {
	for _, files := range []string{".journal", ".seg", ".sst"} {
		t.Run(files, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := simdisk.New()
				d.IgnoreSyncs(func(path string) bool { return strings.HasSuffix(path, files) })
				h, crashes := crashEverywhere(d, 0, 60)
				for _, c := range slices.Backward(crashes) {
					if h.check(c) != nil {
						return
					}
				}
				t.Errorf("%d power cuts lost nothing, though %s files were never synced", len(crashes), files)
			})
		})
	}
}

// A longer workload than every cut could follow, recovered with other file sizes than it ran with.
func TestReplayReachesTheSameState(t *testing.T) {
	for seed := range uint64(3 * *seeds) {
		synctest.Test(t, func(t *testing.T) {
			d, h, w := simdisk.New(), new(history), &workload{Rand: rand.New(rand.NewPCG(seed, 1))}
			options := tinyOptions(d)
			if seed%3 == 0 {
				options.CheckpointBytes, options.CachedKeys, options.SegmentBytes = 1<<20, 1<<20, 1<<20
			}
			b := got(Open(options))
			w.run(b, scaled(1500, 300))
			time.Sleep(time.Second)
			synctest.Wait()
			for _, s := range b.shards {
				s.mu.Lock()
				h.record(s, dump(b, s))
				s.mu.Unlock()
			}
			killed := crash{disk: d.Kill(), visible: h.visible(), promises: w.promises}
			must(b.Close())
			time.Sleep(time.Minute)
			if err := h.check(killed); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		})
	}
}
