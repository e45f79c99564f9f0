package consumer

import (
	"slices"
	"time"

	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
)

var errNoSuchPriorityGroup = api.NewError(400, 10160, "Provided priority group does not exist for this consumer")

// addressed returns the consumer that a request's subject names.
func (s *Service) addressed(r *api.Request) (*consumer, error) {
	if c := s.registry.find([]byte(identity{r.Args[0], r.Args[1]}.dotted())); c != nil {
		return c, nil
	}
	if api.FindStream(s.broker, r.Args[0]) == nil {
		return nil, api.ErrStreamNotFound
	}
	return nil, api.ErrConsumerNotFound
}

func (s *Service) delete(r *api.Request) (any, error) {
	if !r.Empty() {
		return nil, api.ErrNotEmptyRequest
	}
	c, err := s.addressed(r)
	if err != nil {
		return nil, err
	}
	unlock := s.registry.lockAdmin(c.group.Topic())
	err = c.delete()
	if unlock(); err == nil {
		s.nodes.Spread(c.group.Topic())
	}
	return api.Success{Success: err == nil}, err
}

type pauseState struct {
	Paused    bool          `json:"paused"`
	Until     time.Time     `json:"pause_until"`
	Remaining time.Duration `json:"pause_remaining,omitempty"`
}

func (s *Service) pause(r *api.Request) (any, error) {
	var request struct {
		Until time.Time `json:"pause_until"`
	}
	if err := r.DecodeOptional(&request); err != nil {
		return pauseState{}, err
	}
	c, err := s.addressed(r)
	if err != nil {
		return pauseState{}, err
	}
	defer s.registry.lockAdmin(c.group.Topic())()
	config := *c.config.Load()
	if config.PauseUntil = nil; !request.Until.IsZero() {
		config.PauseUntil = new(request.Until.UTC())
	}
	if err := config.CheckTimes(); err != nil {
		return pauseState{}, err
	}
	config.StampLevel()
	if _, err := c.update(&config); err != nil {
		return pauseState{}, err
	}
	state := pauseState{Until: config.PausedUntil()}
	state.Paused, state.Remaining = pauseLeft(&config, time.Now())
	return state, nil
}

func (s *Service) unpin(r *api.Request) (any, error) {
	var request struct {
		Group string `json:"group"`
	}
	if err := r.Decode(&request); err != nil {
		return nil, err
	}
	if request.Group == "" {
		return nil, api.ErrInvalidJSON.With("consumer group not specified")
	}
	if err := spec.CheckGroupName(request.Group); err != nil {
		return nil, err
	}
	c, err := s.addressed(r)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ps, ok := c.audience.(*pulls)
	if !ok || !slices.Contains(c.config.Load().PriorityGroups, request.Group) {
		return nil, errNoSuchPriorityGroup
	}
	ps.unpin(request.Group, "admin")
	c.kick()
	return nil, nil
}

// update gives the consumer a config that has been checked. It needs the stream's admin mutex held.
// The info is from before any delivery that the change sets off.
func (c *consumer) update(config *spec.Config) (*info, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.kick()
	if err := c.updateLocked(config); err != nil {
		return nil, err
	}
	return c.infoLocked()
}

func (c *consumer) updateLocked(config *spec.Config) error {
	old := c.config.Load()
	c.lastActive = time.Now()
	if old.Equal(config) {
		return nil
	}
	if err := c.group.Update(config.ForBroker()); err != nil {
		return err
	}
	c.setConfig(config)
	if !old.PausedUntil().Equal(config.PausedUntil()) {
		// The next turn must not announce the same change again.
		c.paused = false
		c.advisePause(config)
	}
	if old.DeliverSubject == config.DeliverSubject {
		return nil
	}
	// Nobody is left to acknowledge what went to the old subject.
	batch := c.service.broker.NewBatch()
	batch.NakAll(c.group)
	return batch.Commit()
}
