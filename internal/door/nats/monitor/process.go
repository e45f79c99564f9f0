package monitor

import (
	"fmt"
	"math"
	"os"
	"runtime/metrics"
	"sync"
	"time"
)

// minCPUWindow keeps the system's coarse accounting from showing as noise.
const minCPUWindow = 500 * time.Millisecond

// cpuGauge measures the process's use of the processor between requests, so
// that nothing has to run while nobody is watching.
type cpuGauge struct {
	mu     sync.Mutex
	at     time.Time
	used   time.Duration
	latest float64
}

func (g *cpuGauge) start() { g.at, g.used = time.Now(), cpuTime() }

// percent is 100 for each core kept busy.
func (g *cpuGauge) percent() float64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if window, before := time.Since(g.at), g.used; window >= minCPUWindow {
		g.start()
		g.latest = math.Round(1000*float64(g.used-before)/float64(window)) / 10
	}
	return g.latest
}

// residentBytes asks Linux. Elsewhere it is what the Go runtime holds.
func residentBytes() int64 {
	var size, resident int64
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &size, &resident); err == nil {
		return resident * int64(os.Getpagesize())
	}
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() - samples[1].Value.Uint64())
}
