package consumer

import (
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
)

var errInvalidReset = api.NewError(400, 10204, "invalid reset: %v")

type resetResult struct {
	*info
	Seq broker.Seq `json:"reset_seq"`
}

// reset makes a consumer begin again at a sequence, or else after its ack floor.
func (s *Service) reset(r *api.Request) (any, error) {
	var request struct {
		Seq broker.Seq `json:"seq"`
	}
	if err := r.Decode(&request); err != nil {
		return resetResult{}, err
	}
	c, err := s.addressed(r)
	if err != nil {
		return resetResult{}, err
	}
	s.broker.Sync()
	return c.reset(min(request.Seq, maxStart))
}

func (c *consumer) reset(seq broker.Seq) (resetResult, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.kick()
	start, seq, err := c.restartAt(seq)
	if err == nil {
		err = c.group.Reset(start)
	}
	if err != nil {
		return resetResult{}, err
	}
	c.forgetProgress()
	c.lastActive = time.Now()

	i, err := c.infoLocked()
	if err != nil {
		return resetResult{}, err
	}
	i.Delivered.Stream, i.AckFloor.Stream = seq-1, seq-1
	return resetResult{i, seq}, nil
}

// forgetProgress needs the mutex held.
func (c *consumer) forgetProgress() {
	c.replay, c.retry, c.lastDelivery = newReplay(c.group.Topic(), c.config.Load()), retry{}, time.Time{}
	c.lastAck.Store(0)
	c.highestAck.Store(0)
}

// restartAt returns the start for a reset, and the sequence that it stands for.
func (c *consumer) restartAt(seq broker.Seq) (broker.Start, broker.Seq, error) {
	t, config := c.group.Topic(), c.config.Load()
	if seq != 0 {
		return broker.Start{Seq: seq}, seq, checkReset(t, config, seq)
	}
	i, err := c.infoLocked()
	if err != nil {
		return broker.Start{}, 0, err
	}
	var start broker.Start
	if config.DeliverPolicy == spec.DeliverLastPerSubject {
		start, err = t.LastPerSubject(config.Filter())
	}
	seq = i.AckFloor.Stream + 1
	if start.Seq = max(start.Seq, seq); start.Earlier != nil {
		start.Earlier.RemoveRange(0, uint64(seq))
	}
	return start, seq, err
}

// checkReset keeps a consumer from going back past the start that its config gives.
func checkReset(t *broker.Topic, config *spec.Config, seq broker.Seq) error {
	switch config.DeliverPolicy {
	case spec.DeliverAll:
		return nil
	case spec.DeliverFromSeq:
		if uint64(seq) < config.StartSeq {
			return errInvalidReset.With("below start seq")
		}
		return nil
	case spec.DeliverFromTime:
		first, err := seqAt(t, nil, *config.StartTime)
		if err == nil && seq < first {
			return errInvalidReset.With("below start time")
		}
		return err
	}
	return errInvalidReset.With("not allowed")
}
