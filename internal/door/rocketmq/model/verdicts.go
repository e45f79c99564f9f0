package model

import (
	"context"
	"sync"

	"example.com/tribus/internal/broker"
)

const (
	// minKeptVerdicts is how many of the latest verdicts are sure to be found. At most twice as many are kept.
	minKeptVerdicts = 1 << 16
	verdictService  = "rocketmq-verdict"
)

// An Outcome is how a transaction ended, as far as that is still known.
type Outcome uint8

// Outcomes.
const (
	Forgotten Outcome = iota
	Committed
	RolledBack
)

// outcomes are those of the recent calls to Decide. The broker keeps only that a transaction has ended.
type outcomes struct {
	mu           sync.Mutex
	newer, older map[broker.Handle]Outcome
}

// Decide is EndTransaction for a caller that waits, and that may later ask for the OutcomeOf the transaction.
func (m *Model) Decide(half broker.Handle, producerGroup string, verdict Outcome) error {
	batch := m.Broker.NewBatch()
	if err := m.EndTransaction(batch, half, producerGroup, verdict == Committed); err != nil {
		return err
	}
	done := make(chan error, 1)
	batch.Submit(func() {
		err := batch.Results()[0].Err
		if err == nil {
			m.outcomes.note(half, verdict)
		}
		done <- err
	})
	return <-done
}

func (o *outcomes) note(half broker.Handle, verdict Outcome) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.newer == nil || len(o.newer) == minKeptVerdicts {
		o.newer, o.older = map[broker.Handle]Outcome{}, o.newer
	}
	o.newer[half] = verdict
}

// OutcomeOf returns what took effect through Decide, on any node that answers.
func (m *Model) OutcomeOf(ctx context.Context, half broker.Handle) Outcome {
	outcome, _ := m.ownOutcome(ctx, half)
	if m.Clustered() {
		ctx, cancel := context.WithTimeout(ctx, hearPatience)
		defer cancel()
		for _, l := range m.nodes.allLinks() {
			if outcome == Forgotten && l.lastBeat().Address != "" {
				outcome, _ = call[Outcome](ctx, m, l.node, verdictService, half)
			}
		}
	}
	return outcome
}

func (m *Model) ownOutcome(_ context.Context, half broker.Handle) (Outcome, error) {
	m.Broker.Sync() // The verdict may be applied, and not yet noted.
	o := &m.outcomes
	o.mu.Lock()
	defer o.mu.Unlock()
	return max(o.newer[half], o.older[half]), nil
}
