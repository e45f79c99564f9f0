package server

import (
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"testing"
)

func TestPeakHeapIsSeenInTheMiddleOfTheWork(t *testing.T) {
	var polls atomic.Int64
	passed := make(chan struct{})
	admin := serveAdmin(t, func(w http.ResponseWriter, _ *http.Request) {
		heap := 5
		switch polls.Add(1) {
		case 2:
			heap = 900
		case 3:
			close(passed)
		}
		fmt.Fprintf(w, `{"heap_bytes":%d}`, heap)
	})
	if peak, err := admin.PeakHeapBytes(t.Context(), func() error { <-passed; return nil }); peak != 900 || err != nil {
		t.Errorf("got %d, %v; want 900", peak, err)
	}
}

func TestAMissingHeapIsNotZero(t *testing.T) {
	admin := serveAdmin(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"topics":1}`) })
	if _, err := admin.PeakHeapBytes(t.Context(), func() error { return nil }); err == nil {
		t.Error("a status without the heap passed")
	}
}
