package binder

import (
	"context"
	"errors"
)

// A Verdict says what becomes of a message that waits on a local transaction.
type Verdict uint8

const (
	// Unknown leaves the message waiting, and the broker asks about it later.
	Unknown Verdict = iota
	// Commit publishes the message.
	Commit
	// Rollback discards it.
	Rollback
)

// A CheckBack answers the broker about a message that has no verdict, as when its
// producer died. The delivery's Attempt counts the questions about it, and its ID
// need not be the one that consumers see. It is valid until the call returns.
type CheckBack func(ctx context.Context, d *Delivery) Verdict

// TransactionConfig describes a producer of transactional messages.
type TransactionConfig struct {
	Destination string
	// Group names the producers that can answer for each other's transactions.
	Group string
}

// Check reports why a binder must refuse c.
func (c TransactionConfig) Check() error {
	switch {
	case c.Destination == "":
		return errNoDestination
	case c.Group == "":
		return errors.New("group is empty")
	}
	return nil
}

// A Transactor is what a [Binder] with the [Transactions] capability also is.
type Transactor interface {
	// BindTransactions joins a group of producers, and calls check for the group's
	// undecided messages until the producer or the binder is closed.
	BindTransactions(ctx context.Context, config TransactionConfig, check CheckBack) (TransactionProducer, error)
}

// A TransactionProducer publishes a message if and only if a local transaction
// commits. It is safe for concurrent use.
type TransactionProducer interface {
	// PublishIf has the broker store m out of every consumer's sight, calls local,
	// and passes on its verdict. An error means that local was not called. A verdict
	// that cannot be passed on is no error, since a check-back makes up for it.
	PublishIf(ctx context.Context, m *Message, local func(context.Context) Verdict) error

	// Close stops the check-backs, as [Consumer.Close] stops handlers.
	Close(ctx context.Context) error
}
