package journal

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"example.com/tribus/internal/store/disk/simdisk"
)

// A promise is what any recovery owes at some moment.
type promise struct {
	from         FileNumber // as the last checkpoint has it
	checkpointed Index      // Records after this one must be replayed,
	acked        Index      // up to this one at least.
}

type crash struct {
	promise
	op     simdisk.Op
	killed *simdisk.Disk
}

// crashes runs a workload that rolls in every way, seals, recycles and restarts,
// and returns the disk as it was before each operation.
func crashes(t *testing.T, d *simdisk.Disk) (all []crash) {
	var mu sync.Mutex
	var now promise
	update := func(p promise) {
		mu.Lock()
		defer mu.Unlock()
		now = p
	}
	d.Observe(func(op simdisk.Op) {
		mu.Lock()
		defer mu.Unlock()
		all = append(all, crash{now, op, d.Kill()})
	})
	var p promise
	for range 2 {
		s := open(t, d, p.from)
		for i, sizes := range [][]int{
			{10}, {700, 700}, {0, 300}, {900}, {20}, {3000}, {5000}, {1}, {400, 400, 400}, {30}, {1200}, {600, 600}, {2500}, {40},
		} {
			check(t, s.append(sizes...))
			p.acked = s.last
			update(p)
			if i%2 == 0 {
				s.settle()
			}
			if i%3 == 0 {
				check(t, s.Seal())
			}
			if i%4 == 3 {
				p.from, p.checkpointed = s.File(), s.last
				update(p)
				check(t, s.Release(p.from))
			}
		}
		check(t, s.Close())
	}
	return all
}

// recoverAndAppend checks the promise, and returns the one that holds after one more batch.
func (p promise) recoverAndAppend(d *simdisk.Disk) (promise, error) {
	s, err := tryOpen(d, p.from)
	if err != nil {
		return p, err
	}
	defer s.Close()
	if s.first > p.checkpointed+1 || s.last < p.acked {
		return p, fmt.Errorf("replayed %d to %d, owed %+v", s.first, s.last, p)
	}
	durable, err := tryOpen(d.PowerLoss(0), p.from)
	if err != nil {
		return p, err
	}
	defer durable.Close()
	if durable.last != s.last || durable.sawTornTail() {
		return p, fmt.Errorf("replayed up to %d, but after another power cut up to %d: %s", s.last, durable.last, &durable.log)
	}
	err = s.append(600, 600)
	p.acked = s.last
	return p, err
}

func TestPowerLossAtEveryOperation(t *testing.T) {
	for i, c := range crashes(t, simdisk.New()) {
		for n := range 12 {
			seed := uint64(n * (12*i + 1))
			d := c.killed.PowerLoss(seed)
			p, err := c.recoverAndAppend(d)
			if err == nil {
				_, err = p.recoverAndAppend(d.PowerLoss(seed))
			}
			if err != nil {
				t.Fatalf("before operation %d %v, seed %d: %v", i, c.op, seed, err)
			}
		}
	}
}

func TestPowerLossAtEveryOperationOfRecovery(t *testing.T) {
	for i, c := range crashes(t, simdisk.New()) {
		for _, d := range []*simdisk.Disk{c.killed.PowerLoss(uint64(i)), c.killed} {
			var again []*simdisk.Disk
			d.Observe(func(simdisk.Op) { again = append(again, d.PowerLoss(uint64(i+len(again)))) })
			if _, err := c.recoverAndAppend(d); err != nil {
				t.Fatalf("before operation %d %v: %v", i, c.op, err)
			}
			for k, image := range again {
				if _, err := c.recoverAndAppend(image); err != nil {
					t.Fatalf("before operation %d %v, and %d of recovery: %v", i, c.op, k, err)
				}
			}
		}
	}
}

func TestPowerLossTestNeedsEverySync(t *testing.T) {
	for _, suffix := range []string{fileSuffix, newFileName, "."} {
		requireLoss(t, suffix, func(path string) bool { return strings.HasSuffix(path, suffix) })
	}
	requireLoss(t, dir, func(path string) bool { return path == dir })
}

func requireLoss(t *testing.T, what string, ignore func(path string) bool) {
	d := simdisk.New()
	d.IgnoreSyncs(ignore)
	for _, c := range crashes(t, d) {
		if _, err := c.recoverAndAppend(c.killed.PowerLoss(0)); err != nil {
			return
		}
	}
	t.Errorf("nothing was lost without the syncs of %q", what)
}
