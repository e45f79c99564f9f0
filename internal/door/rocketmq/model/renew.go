package model

import (
	"time"

	"example.com/tribus/internal/broker"
)

const (
	// RenewedLease is how long a message stays with a push consumer that has gone without a word.
	RenewedLease = time.Minute
	// maxRenewal takes a message from a consumer that is connected but stuck.
	maxRenewal    = 3 * time.Hour
	renewInterval = 10 * time.Second
	// releaseGrace lets the last acks of a consumer that is leaving arrive.
	releaseGrace = time.Second
)

type leaseKey struct {
	group *broker.Group
	seq   broker.Seq
}

// renewal stays until its lease has run out, even if the holder has gone, so that the handle stays valid.
type renewal struct {
	receipt
	holder Peer
}

// startRenewing needs mu held.
func (rs *Receipts) startRenewing(g *broker.Group, r renewal) {
	rs.renewals[leaseKey{g, r.Seq}] = r
	if rs.timer == nil {
		rs.timer = time.AfterFunc(renewInterval, rs.renew)
	}
}

// eachRenewal submits what visit adds for each renewed lease, and forgets those that have ended. It needs mu held.
func (rs *Receipts) eachRenewal(visit func(batch *broker.Batch, g *broker.Group, r renewal, left time.Duration)) {
	batch := rs.model.Broker.NewBatch()
	for key, r := range rs.renewals {
		attempts, deadline := key.group.Lease(key.seq)
		if left := time.Until(time.Unix(0, deadline)); attempts == int(r.Attempt) && left > 0 && !key.group.Deleted() {
			visit(batch, key.group, r, left)
		} else {
			delete(rs.renewals, key)
		}
	}
	if batch.Len() > 0 {
		batch.Submit(nil)
	}
}

func (rs *Receipts) renew() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.eachRenewal(func(batch *broker.Batch, g *broker.Group, r renewal, left time.Duration) {
		age := time.Since(time.Unix(0, r.Until)) + RenewedLease
		if left <= RenewedLease/2 && age < maxRenewal && rs.model.Consumers.Member(r.holder, g.Config().Name.Name) != nil {
			batch.ExtendBy(g, r.Seq, RenewedLease)
		}
	})
	if len(rs.renewals) > 0 {
		rs.timer.Reset(renewInterval)
	} else {
		rs.renewals, rs.timer = map[leaseKey]renewal{}, nil
	}
}

// Release ends the renewed leases of a consumer that has left its group for good.
func (rs *Receipts) Release(holder Peer) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.eachRenewal(func(batch *broker.Batch, g *broker.Group, r renewal, _ time.Duration) {
		if r.holder == holder {
			batch.ExtendBy(g, r.Seq, releaseGrace)
		}
	})
}

// Close stops renewing, and leaves the leases to be answered after a restart. Nothing may be issued after it.
func (rs *Receipts) Close() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	clear(rs.renewals)
	if rs.timer != nil {
		rs.timer.Stop()
	}
}
