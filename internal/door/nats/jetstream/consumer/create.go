package consumer

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/consumer/spec"
)

var (
	errNameMismatch     = api.NewError(400, 10017, "consumer name in subject does not match durable name in request")
	errDurableNotSet    = api.NewError(400, 10018, "consumer expected to be durable but a durable name was not set")
	errNotEphemeral     = api.NewError(400, 10020, "consumer expected to be ephemeral but a durable name was set in request")
	errNameTooLong      = api.NewError(400, 10102, fmt.Sprint("consumer name is too long, maximum allowed is ", api.MaxNameBytes))
	errPathInName       = api.NewError(400, 10127, "Consumer name can not contain path separators")
	errFilterMismatch   = api.NewError(400, 10131, "Consumer create request did not match filtered subject from create subject")
	errFiltersBySubject = api.NewError(400, 10137, "consumer with multiple subject filters cannot use subject based API")
	errExists           = api.NewError(400, 10148, "consumer already exists")
	errDoesNotExist     = api.NewError(400, 10149, "consumer does not exist")
)

const generatedNameLength = 8

type createRequest struct {
	Stream   string      `json:"stream_name"`
	Config   spec.Config `json:"config"`
	Action   spec.Action `json:"action"`
	Pedantic bool        `json:"pedantic"`
}

// createEphemeral serves CREATE.<stream>.
func (s *Service) createEphemeral(r *api.Request) (any, error) {
	return s.create(r, "", func(c *spec.Config) error {
		if c.Durable != "" {
			return errNotEphemeral
		}
		return nil
	})
}

// createDurable serves DURABLE.CREATE.<stream>.<name>.
func (s *Service) createDurable(r *api.Request) (any, error) {
	return s.create(r, r.Args[1], func(c *spec.Config) error {
		if c.Durable == "" {
			return errDurableNotSet
		}
		return nil
	})
}

// createNamed serves CREATE.<stream>.<name>[.<filter>]. The filter is there for permissions to match.
func (s *Service) createNamed(r *api.Request) (any, error) {
	name, filter, _ := strings.Cut(r.Args[1], ".")
	return s.create(r, name, func(c *spec.Config) error {
		switch {
		case filter != "" && len(c.FilterSubjects) > 0:
			return errFiltersBySubject
		case filter != "" && filter != c.FilterSubject:
			return errFilterMismatch
		}
		return nil
	})
}

// create makes or updates a consumer. name is the one in the request's subject, if any, and
// checkSubject has that kind of subject's own rules.
func (s *Service) create(r *api.Request, name string, checkSubject func(*spec.Config) error) (any, error) {
	var request createRequest
	if err := r.Decode(&request); err != nil {
		return nil, err
	}
	config := &request.Config
	config.Name = cmp.Or(name, config.Name)
	switch {
	case request.Stream != r.Args[0]:
		return nil, api.ErrStreamMismatch
	case strings.ContainsAny(config.Name, `\/`):
		return nil, errPathInName
	case name != "" && config.Durable != "" && config.Durable != name:
		return nil, errNameMismatch
	}
	if err := checkSubject(config); err != nil {
		return nil, err
	}
	if config.Replicas > 1 && !s.allowReplicas {
		return nil, api.ErrReplicas
	}
	t := api.FindStream(s.broker, request.Stream)
	if t == nil {
		return nil, api.ErrStreamNotFound
	}
	i, err := s.upsert(t, &request, &r.AfterResponse)
	if err != nil {
		return nil, spec.ErrRefused.Or(err)
	}
	s.nodes.Spread(t)
	return i, nil
}

// upsert may set afterResponse.
func (s *Service) upsert(t *broker.Topic, request *createRequest, afterResponse *func()) (*info, error) {
	defer s.registry.lockAdmin(t)()
	config, stream := &request.Config, api.ConfigOf(t)
	existing := s.registry.find([]byte(identity{request.Stream, config.Name}.dotted()))
	if existing != nil {
		// Only a pause request changes a pause.
		config.PauseUntil = existing.config.Load().PauseUntil
	}
	config.StampLevel()
	if err := config.FillDefaults(stream, s.maxAckPending, request.Pedantic); err != nil {
		return nil, err
	}
	if err := config.Validate(stream, s.maxAckPending); err != nil {
		return nil, err
	}
	if config.Durable == "" {
		config.InactiveThreshold = cmp.Or(config.InactiveThreshold, spec.DefaultInactiveThreshold)
	}

	switch {
	case existing == nil && request.Action == spec.Update:
		return nil, errDoesNotExist
	case existing == nil:
		return s.add(t, stream, config, afterResponse)
	case request.Action == spec.Create && !existing.config.Load().Equal(config):
		return nil, errExists
	}
	old := existing.config.Load()
	listenedTo := old.IsPush() && s.router.HasInterest([]byte(old.DeliverSubject))
	if err := cmp.Or(s.checkPartition(t, stream, config), old.CheckUpdate(config, listenedTo), s.checkDeadLetters(t, config)); err != nil {
		return nil, err
	}
	return existing.update(config)
}

// add needs the stream's admin mutex held.
func (s *Service) add(t *broker.Topic, stream *api.StreamConfig, config *spec.Config, afterResponse *func()) (*info, error) {
	if config.Name == "" {
		config.Name = rand.Text()[:generatedNameLength]
	}
	if err := s.checkNew(t, stream, config); err != nil {
		return nil, err
	}
	start, err := startOf(t, config)
	if err != nil {
		return nil, err
	}
	// Clients take the first info for the whole of what is coming, so it precedes any delivery.
	s.registry.expect(t, config.Name)
	g, err := t.CreateGroup(config.ForBroker(), start)
	s.registry.expect(t, "")
	if err != nil {
		if c := s.registry.find([]byte(identity{stream.Name, config.Name}.dotted())); c != nil {
			c.kick() // It was made after all.
		}
		return nil, err
	}
	c := s.registry.add(s.newConsumer(g, config))
	c.mu.Lock()
	defer c.mu.Unlock()
	*afterResponse = c.kick
	c.adviseAction("CREATED", "create")
	if time.Now().Before(config.PausedUntil()) {
		c.advisePause(config)
	}
	return c.infoLocked()
}
