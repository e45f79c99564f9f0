package server

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// HeapPollInterval is how often PeakHeapBytes looks.
const HeapPollInterval = 10 * time.Millisecond

// PeakHeapBytes runs work, and returns the largest heap that the server showed
// from just before it to just after it.
func (a *Admin) PeakHeapBytes(ctx context.Context, work func() error) (int64, error) {
	peak, pollErr := a.heapBytes(ctx)
	done := make(chan error, 1)
	go func() { done <- work() }()
	ticker := time.NewTicker(HeapPollInterval)
	defer ticker.Stop()
	for running := true; running; {
		select {
		case err := <-done:
			if err != nil {
				return 0, err
			}
			running = false
		case <-ticker.C:
		}
		if pollErr == nil {
			var heap int64
			heap, pollErr = a.heapBytes(ctx)
			peak = max(peak, heap)
		}
	}
	return peak, pollErr
}

func (a *Admin) heapBytes(ctx context.Context) (int64, error) {
	body, err := a.get(ctx, "/api/status")
	if err != nil {
		return 0, err
	}
	var status struct {
		HeapBytes int64 `json:"heap_bytes"`
	}
	if json.Unmarshal(body, &status) != nil || status.HeapBytes == 0 {
		return 0, fmt.Errorf("status has no size of the heap: %.200q", body)
	}
	return status.HeapBytes, nil
}
