package backup

import (
	"errors"
	"slices"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/jetstream/api"
	"example.com/tribus/internal/door/nats/jetstream/nodes"
)

// A restore's topic is sealed before it is deleted, and a sealed one cannot be finished. So a restore
// that is wrongly taken for abandoned fails, and no stream is deleted once its client was told that it is whole.

const restoringService = "jetstream.restoring"

var (
	errAbandoned = errors.New("the other nodes lost touch with this one")
	errFinished  = errors.New("the restore has finished")
)

func unfinished(c *broker.TopicConfig) bool { return c.Origin == broker.Internal && api.Declared(c) }

// claim notes that this node is restoring a topic, until release is called.
func (s *Service) claim(topic string) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.restoring = append(s.restoring, topic)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		i := slices.Index(s.restoring, topic)
		s.restoring = slices.Delete(s.restoring, i, i+1)
	}
}

func (s *Service) isRestoring(topic string) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.restoring, topic), nil
}

// RemoveUnfinished deletes what is left of restores that no node is working on, among the topics that
// this node leads.
func (s *Service) RemoveUnfinished() {
	for _, t := range s.Broker.Topics() {
		if !unfinished(t.Config()) || !t.Leads() {
			continue
		}
		here, _ := s.isRestoring(t.Name())
		if !here && (s.Nodes == nil || !slices.Contains(nodes.AskAll[bool](s.Nodes, restoringService, t.Name()), true)) {
			s.discard(t)
		}
	}
}

// finish gives a restored topic its own settings.
func (s *Service) finish(t *broker.Topic, final broker.TopicConfig) error {
	return s.Broker.UpdateTopic(t, func(c *broker.TopicConfig) error {
		if c.Sealed {
			return errAbandoned
		}
		*c = final
		return nil
	})
}

func (s *Service) discard(t *broker.Topic) {
	err := s.Broker.UpdateTopic(t, func(c *broker.TopicConfig) error {
		if !unfinished(c) {
			return errFinished
		}
		c.Sealed = true
		return nil
	})
	if err == nil {
		err = s.Broker.DeleteTopic(t)
	}
	if err != nil && !errors.Is(err, errFinished) && !t.Deleted() {
		s.Logger.Warn("cannot remove an unfinished restore for now", "stream", api.StreamName(t.Name()), "error", err)
	}
}
