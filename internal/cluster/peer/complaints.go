package peer

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"
)

const (
	complaintPeriod = time.Minute
	maxComplaints   = 32 // in one period; more are dropped
)

// complaints logs failed handshakes. Nodes redial without end, so each
// distinct failure is logged once in a period.
type complaints struct {
	logger *slog.Logger

	mu    sync.Mutex // guards the rest
	since time.Time
	seen  map[complaint]bool
}

type complaint struct{ what, node, address, cause string }

func (c *complaints) log(what, node, address string, err error) {
	if c.logger != nil && !routine(err) && c.isNew(complaint{what, node, address, err.Error()}) {
		c.logger.Warn(what, "peer", node, "address", address, "error", err)
	}
}

func (c *complaints) isNew(key complaint) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.seen == nil || time.Since(c.since) >= complaintPeriod {
		c.since, c.seen = time.Now(), map[complaint]bool{}
	}
	if c.seen[key] || len(c.seen) == maxComplaints {
		return false
	}
	c.seen[key] = true
	return true
}

// routine reports whether err comes of a node starting or stopping, or of a
// probe of the port, rather than of a fault that an operator must mend.
func routine(err error) bool {
	if op, ok := err.(*net.OpError); ok && op.Op != "accept" { //nolint:errorlint // a wrapped one has been explained
		return true
	}
	return errors.Is(err, ErrNotReady) || errors.Is(err, io.EOF) || errors.Is(err, context.Canceled)
}
