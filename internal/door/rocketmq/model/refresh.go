package model

import (
	"context"
	"fmt"

	"example.com/tribus/internal/broker"
)

// Clustered reports whether other nodes write too, so that this one may lag.
func (m *Model) Clustered() bool { return m.nodes != nil }

// Refresh returns once this node has all that was committed anywhere before the call: in one topic, or,
// given nil, in every topic and table. It costs nothing on a single node.
func (m *Model) Refresh(t *broker.Topic) error { return m.RefreshWithin(context.Background(), t) }

// RefreshWithin is Refresh for a caller that cannot wait for an election.
func (m *Model) RefreshWithin(ctx context.Context, t *broker.Topic) error {
	if !m.Clustered() {
		return nil
	}
	batch, done := m.Broker.NewBatch(), make(chan struct{})
	batch.Refresh(t)
	batch.Submit(func() { close(done) })
	select {
	case <-done:
	case <-ctx.Done():
		return fmt.Errorf("%w: this node cannot tell in time whether it lags", broker.ErrUnavailable)
	}
	if err := batch.Results()[0].Err; err != nil || t != nil {
		return err
	}
	return m.settings.catchUp()
}

// Confirm calls look, which must have no effect if it fails. In a cluster that may be because this node
// lags, so look is called again once it does not.
func (m *Model) Confirm(look func() error) error {
	if err := look(); err == nil || !m.Clustered() {
		return err
	}
	if err := m.Refresh(nil); err != nil {
		return err
	}
	return look()
}
