package model

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"sync"
	"time"

	"example.com/tribus/internal/broker"
)

// ErrReceipt refuses an answer from a consumer that does not hold the message.
var ErrReceipt = errors.New("the receipt handle is not valid")

var (
	errForeignReceipt    = fmt.Errorf("%w: it was not issued to this group for this topic", ErrReceipt)
	errExpiredReceipt    = fmt.Errorf("%w: its invisible time has run out", ErrReceipt)
	errSupersededReceipt = fmt.Errorf("%w: the message has been delivered again, or its invisible time was changed", ErrReceipt)
	errFinishedReceipt   = fmt.Errorf("%w: the group has finished with the message", ErrReceipt)
)

// receipt names one lease. Its attempt and deadline are journaled, so it outlives a restart.
type receipt struct {
	Group   uint32
	Seq     broker.Seq
	Attempt int32
	// Until is the deadline that the lease had when the receipt was issued.
	Until   int64
	Renewed bool
}

func fingerprint(g *broker.Group) uint32 {
	return crc32.ChecksumIEEE(fmt.Appendf(nil, "%s %s %d", g.Topic().Name(), g.Config().Name.Name, g.Created()))
}

func (r receipt) String() string {
	raw, _ := binary.Append(nil, binary.BigEndian, r) // Every field has a fixed size.
	return base64.RawURLEncoding.EncodeToString(raw)
}

func parseReceipt(g *broker.Group, handle string) (r receipt, err error) {
	raw, err := base64.RawURLEncoding.DecodeString(handle)
	if n, _ := binary.Decode(raw, binary.BigEndian, &r); err != nil || n != len(raw) || r.Attempt < 1 || g == nil || r.Group != fingerprint(g) {
		return receipt{}, errForeignReceipt
	}
	return r, nil
}

// Receipts turns popped messages into handles, takes the answers that come with those, and renews the
// leases of consumers that ask for it. It is safe for concurrent use.
type Receipts struct {
	model   *Model
	started int64

	// mu is held while renewals are submitted, so that none can follow a consumer's answer.
	mu sync.Mutex
	// renewals has at most one entry for each lease in flight.
	renewals map[leaseKey]renewal
	// timer is nil while there is nothing to renew.
	timer *time.Timer
}

// NewReceipts returns Receipts that accept the handles of earlier ones.
func (m *Model) NewReceipts() *Receipts {
	return &Receipts{model: m, started: time.Now().UnixNano(), renewals: map[leaseKey]renewal{}}
}

// Issue returns the handle for a delivery that Pop has committed. If there is a holder, the lease is
// renewed for as long as that is a member of the group, and the pop must have asked for RenewedLease.
func (rs *Receipts) Issue(g *broker.Group, seq broker.Seq, attempt int, holder Peer) string {
	r := receipt{Group: fingerprint(g), Seq: seq, Attempt: int32(attempt), Renewed: holder != nil}
	_, r.Until = g.Lease(seq)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.renewals, leaseKey{g, seq})
	if r.Renewed {
		rs.startRenewing(g, renewal{r, holder})
	}
	return r.String()
}

// redeem checks a handle, and stops renewing its lease. It calls refresh before it refuses one.
func (rs *Receipts) redeem(g *broker.Group, handle string, refresh func() error) (receipt, error) {
	r, err := parseReceipt(g, handle)
	if err != nil {
		return r, err
	}
	if err = rs.check(g, r); err != nil && rs.model.Clustered() {
		if err = refresh(); err == nil {
			err = rs.check(g, r)
		}
	}
	return r, err
}

// refresher returns a function that catches up with a group's topic the first time that it is called.
func (rs *Receipts) refresher(g *broker.Group) func() error {
	return sync.OnceValue(func() error { return rs.model.Refresh(g.Topic()) })
}

func (rs *Receipts) check(g *broker.Group, r receipt) error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	key, now := leaseKey{g, r.Seq}, time.Now().UnixNano()
	// A lease that was being renewed before a restart, or by another node, has a deadline that nothing here remembers.
	renewed := r.Renewed && (r.Until < rs.started+int64(RenewedLease) || rs.model.Clustered())
	if rs.renewals[key].receipt == r {
		renewed = true
		delete(rs.renewals, key)
	}
	switch attempts, deadline := g.Lease(r.Seq); {
	case attempts == int(r.Attempt) && (deadline == r.Until || renewed):
		if deadline > now {
			return nil
		}
		return errExpiredReceipt
	case r.Until <= now && !r.Renewed:
		return errExpiredReceipt
	case g.Finished(r.Seq):
		return errFinishedReceipt
	}
	return errSupersededReceipt
}

// answer commits a command for each valid handle. One whose message is already finished with counts as
// answered, since a client repeats a request whose response was lost.
func (rs *Receipts) answer(g *broker.Group, handles []string, add func(*broker.Batch, broker.Seq)) []error {
	errs := make([]error, len(handles))
	batch := rs.model.Broker.NewBatch()
	refresh := rs.refresher(g)
	var added []int
	for i, handle := range handles {
		if r, err := rs.redeem(g, handle, refresh); err == nil {
			add(batch, r.Seq)
			added = append(added, i)
		} else if !errors.Is(err, errFinishedReceipt) {
			errs[i] = err
		}
	}
	if len(added) > 0 && batch.Commit() != nil {
		for n, result := range batch.Results() {
			errs[added[n]] = result.Err
		}
	}
	return errs
}

// Ack durably finishes messages, and returns an error or nil for each. Here and below, g may be nil.
func (rs *Receipts) Ack(g *broker.Group, handles []string) []error {
	return rs.answer(g, handles, func(batch *broker.Batch, seq broker.Seq) { batch.Ack(g, seq) })
}

// HandBack makes messages that were never sent available again, at no cost of an attempt.
// If it fails, their leases run out.
func (rs *Receipts) HandBack(g *broker.Group, handles []string) {
	rs.answer(g, handles, func(batch *broker.Batch, seq broker.Seq) { batch.HandBack(g, seq) })
}

// Retry is HandBack for messages that were sent. That counts, since one of them may be why the consumer
// could not read them.
func (rs *Receipts) Retry(g *broker.Group, handles []string) {
	rs.answer(g, handles, func(batch *broker.Batch, seq broker.Seq) { batch.Nak(g, seq, 0) })
}

// DeadLetter durably moves a message to its group's dead-letter topic.
func (rs *Receipts) DeadLetter(g *broker.Group, handle string) error {
	return rs.answer(g, []string{handle}, func(batch *broker.Batch, seq broker.Seq) {
		if err := rs.model.ensureDeadLetterTopic(g); err != nil {
			batch.Refuse(err)
		} else {
			batch.Terminate(g, seq, broker.ReasonAttempts)
		}
	})[0]
}

// Change durably makes a message invisible for a time from now, and returns the handle that replaces this one.
func (rs *Receipts) Change(g *broker.Group, handle string, invisible time.Duration) (string, error) {
	r, err := rs.redeem(g, handle, rs.refresher(g))
	if err != nil {
		return "", err
	}
	batch := rs.model.Broker.NewBatch()
	batch.Nak(g, r.Seq, invisible)
	if err := batch.Commit(); err != nil {
		return "", err
	}
	_, r.Until = g.Lease(r.Seq)
	r.Renewed = false
	return r.String(), nil
}
