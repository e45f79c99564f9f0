//go:build !linux

package peer

import (
	"net"
	"time"
)

// limitSilence leaves unacknowledged data to the system's retransmission limit.
func limitSilence(*net.TCPConn, time.Duration) {}
