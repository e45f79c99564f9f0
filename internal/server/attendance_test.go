package server

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowRecoveryDoesNotUseUpTheWaitForTheFirstSidecar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{sidecars: newAttendance()}
		time.Sleep(time.Minute)
		ready := time.Now()
		<-s.Deserted()
		if waited := time.Since(ready); waited != firstArrivalWait {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestServerIsDesertedOnlyAfterTheLastSidecar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := &Server{sidecars: newAttendance()}, time.Now()
		s.sidecars.arrive()
		time.AfterFunc(time.Hour, s.sidecars.leave)
		<-s.Deserted()
		if waited := time.Since(start); waited != time.Hour+lingerTime {
			t.Errorf("waited %v", waited)
		}
	})
}
