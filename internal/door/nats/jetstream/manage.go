package jetstream

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
	"example.com/tribus/internal/door/nats/jetstream/settings"
)

var (
	errCreateFailed   = api.NewError(500, 10049, "%v")
	errDeleteFailed   = api.NewError(500, 10050, "%v")
	errUpdateFailed   = api.NewError(500, 10069, "%v")
	errPathSeparators = api.NewError(400, 10128, "Stream name can not contain path separators")
	errChannel        = api.ErrInvalidConfig.With("the stream is a NATS Streaming channel, whose settings cannot be changed here")
	errUsedAsMirror   = api.ErrInvalidConfig.With("the stream cannot be a mirror: another protocol has stored messages in a topic of this name")
	// errUnchanged ends an update that has nothing to do.
	errUnchanged = errors.New("the stream has these settings already")
)

type configRequest struct {
	api.StreamConfig
	Pedantic bool `json:"pedantic"`
}

func (s *Service) rules(pedantic bool) settings.Rules {
	return settings.Rules{Pedantic: pedantic, Domain: s.options.Domain, Stream: func(name string) *api.StreamConfig {
		if stream := s.catalog.find(name); stream != nil {
			return stream.Config
		}
		return nil
	}}
}

// linker is the [api.Venue] of a request that carries a stream's settings: one node, if they name origins.
func (s *Service) linker(r *api.Request) api.Shard {
	var request configRequest
	if r.Decode(&request) == nil && (request.Mirror != nil || len(request.Sources) > 0) {
		return s.broker
	}
	return nil
}

// lockLinks keeps two streams from forming a cycle by changing at the same time.
func (s *Service) lockLinks(c *api.StreamConfig) (unlock func(), err error) {
	if len(settings.Origins(c)) == 0 {
		return func() {}, nil
	}
	if err := s.broker.Refresh(nil); err != nil {
		return nil, err
	}
	s.linking.Lock()
	return s.linking.Unlock, nil
}

func (s *Service) create(r *api.Request) (any, error) {
	var request configRequest
	if err := r.Decode(&request); err != nil {
		return nil, err
	}
	c := &request.StreamConfig
	switch {
	case c.Name != r.Args[0]:
		return nil, api.ErrStreamMismatch
	case strings.ContainsAny(c.Name, `/\`):
		return nil, errPathSeparators
	case c.Sealed:
		return nil, api.ErrInvalidConfig.With("stream configuration for create can not be sealed")
	case c.MirrorDirect && c.Mirror == nil:
		return nil, api.ErrInvalidConfig.With("stream has no mirror but does have mirror direct")
	}
	unlock, err := s.lockLinks(c)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := cmp.Or(s.rules(request.Pedantic).Complete(c), s.checkPlace(nil, c)); err != nil {
		return nil, errCreateFailed.Or(err)
	}

	t, err := s.broker.CreateTopic(settings.Topic(c))
	if errors.Is(err, broker.ErrTopicExists) && t != nil {
		err = s.reconfigure(t, c, func(old *api.StreamConfig) error {
			if settings.Same(old, c) {
				return errUnchanged
			}
			return api.ErrStreamNameInUse
		})
	}
	response := struct {
		*streamInfo
		DidCreate bool `json:"did_create"`
	}{DidCreate: true}
	switch {
	case errors.Is(err, errUnchanged):
		// Whoever made it may not have got as far as its links.
		s.takeEffect(t)
		response.streamInfo = s.info(t)
	case err != nil:
		return nil, errCreateFailed.Or(err)
	default:
		response.streamInfo = s.changed(t, created)
	}
	return response, nil
}

func (s *Service) update(r *api.Request) (any, error) {
	var request configRequest
	if err := r.Decode(&request); err != nil {
		return nil, err
	}
	c := &request.StreamConfig
	unlock, err := s.lockLinks(c)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := s.rules(request.Pedantic).Complete(c); err != nil {
		return nil, errUpdateFailed.Or(err)
	}
	if c.Name != r.Args[0] {
		return nil, api.ErrStreamMismatch
	}
	t := api.FindStream(s.broker, c.Name)
	if t == nil {
		return nil, api.ErrStreamNotFound
	}
	if err := s.checkPlace(api.ConfigOf(t), c); err != nil {
		return nil, err
	}
	if err := s.reconfigure(t, c, func(old *api.StreamConfig) error {
		return cmp.Or(settings.CheckUpdate(old, c), checkConsumerLimits(t, old.ConsumerLimits, c.ConsumerLimits))
	}); err != nil {
		return nil, errUpdateFailed.Or(err)
	}
	return s.changed(t, updated), nil
}

// reconfigure gives an existing topic a stream's settings. If it is a stream already, check may refuse.
// Otherwise it is adopted, with its messages, queues and durability.
func (s *Service) reconfigure(t *broker.Topic, c *api.StreamConfig, check func(old *api.StreamConfig) error) error {
	adopted := false
	err := s.broker.UpdateTopic(t, func(config *broker.TopicConfig) error {
		switch adopted = !api.Declared(config); {
		case config.Origin == broker.Internal:
			return api.ErrStreamNameInUse
		case config.Origin == broker.Channel:
			return errChannel
		case adopted && c.Mirror != nil && t.State().Last > 0:
			return errUsedAsMirror
		case !adopted:
			if err := check(api.ConfigFrom(config)); err != nil {
				return err
			}
		}
		settings.Seal(c)
		next := settings.Topic(c)
		next.Queues, next.Volatile = config.Queues, config.Volatile
		*config = next
		return nil
	})
	if err != nil || !adopted || c.FirstSeq == 0 {
		return err
	}
	batch := s.broker.NewBatch()
	batch.Skip(t, broker.Seq(c.FirstSeq-1))
	return batch.Commit()
}

func checkConsumerLimits(t *broker.Topic, old, limits api.ConsumerLimits) error {
	if limits == old {
		return nil
	}
	var over []string
	for _, g := range t.Groups(api.Door) {
		c, err := spec.Of(g)
		if err != nil {
			return err
		}
		if limits.InactiveThreshold > 0 && c.InactiveThreshold > limits.InactiveThreshold ||
			limits.MaxAckPending > 0 && c.MaxAckPending > limits.MaxAckPending {
			over = append(over, g.Config().Name.Name)
		}
	}
	if len(over) > 0 {
		return fmt.Errorf("change to limits violates consumers: %s", strings.Join(over, ", "))
	}
	return nil
}

func (s *Service) delete(r *api.Request) (any, error) {
	if !r.Empty() {
		return nil, api.ErrNotEmptyRequest
	}
	t := api.FindStream(s.broker, r.Args[0])
	if t == nil {
		return nil, api.ErrStreamNotFound
	}
	if err := s.broker.DeleteTopic(t); err != nil {
		return nil, errDeleteFailed.Or(err)
	}
	s.takeEffect(t)
	s.advise(t, deleted)
	return api.Success{Success: true}, nil
}

// action is what happened to a stream, as an advisory's subject and its body say it.
type action struct{ token, word string }

var created, updated, deleted = action{"CREATED", "create"}, action{"UPDATED", "modify"}, action{"DELETED", "delete"}

// changed does what follows from a stream's new settings, and describes it.
func (s *Service) changed(t *broker.Topic, how action) *streamInfo {
	s.takeEffect(t)
	s.advise(t, how)
	return s.info(t)
}

// takeEffect returns once every node in reach obeys a stream's settings, or knows that it is gone.
func (s *Service) takeEffect(t *broker.Topic) {
	s.follower.Update(t)
	s.nodes.Spread(t)
}

func (s *Service) advise(t *broker.Topic, how action) {
	name := api.StreamName(t.Name())
	s.mux.Advise(api.AdvisoryPrefix+"STREAM."+how.token+"."+name, struct {
		api.Event
		Stream string `json:"stream"`
		Action string `json:"action"`
	}{api.NewEvent("stream_action"), name, how.word})
}
