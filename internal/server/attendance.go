package server

import (
	"math"
	"sync"
	"time"
)

const (
	// firstArrivalWait is how long a broker waits for the sidecar that started it.
	firstArrivalWait = 10 * time.Second
	// lingerTime lets a sidecar that reconnects, or is restarted, find it still there.
	lingerTime = 2 * time.Second
)

// attendance counts the sidecars in other processes.
type attendance struct {
	deserted *time.Timer // runs while there is none

	mu      sync.Mutex
	present int
}

func newAttendance() *attendance { return &attendance{deserted: time.NewTimer(math.MaxInt64)} }

func (a *attendance) arrive() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.present++
	a.deserted.Stop()
}

func (a *attendance) leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.present--; a.present == 0 {
		a.deserted.Reset(lingerTime)
	}
}

// Deserted yields once no sidecar has been connected for a few seconds. The wait
// for the first starts with this call, since none could connect during recovery.
func (s *Server) Deserted() <-chan time.Time {
	a := s.sidecars
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.present == 0 {
		a.deserted.Reset(firstArrivalWait)
	}
	return a.deserted.C
}
