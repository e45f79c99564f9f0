package model

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"example.com/tribus/internal/broker"
)

// settingsTopic has one message for each row of each table. RocketMQ cannot spell its name.
const settingsTopic = "_RocketMQ.settings"

// settings is that topic, and the tables that are kept in it.
type settings struct {
	broker *broker.Broker

	mu sync.Mutex
	// tables has the catchUp of each, by kind.
	tables map[string]func() error
}

func (s *settings) add(kind string, catchUp func() error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tables[kind] = catchUp
}

// topic returns nil until the first row is stored.
func (s *settings) topic() *broker.Topic {
	if t := s.broker.Topic(settingsTopic); t != nil && t.Config().Origin == broker.Internal {
		return t
	}
	return nil
}

func (s *settings) ensureTopic() (*broker.Topic, error) {
	if t := s.topic(); t != nil {
		return t, nil
	}
	t, err := s.broker.CreateTopic(broker.TopicConfig{Name: settingsTopic, Origin: broker.Internal, Queues: 1, MaxPerSubject: 1})
	if t == nil {
		return nil, err
	}
	if t.Config().Origin != broker.Internal {
		return nil, fmt.Errorf("the topic %s is in the way of RocketMQ's own: delete it", settingsTopic)
	}
	return t, nil
}

func (s *settings) catchUp() (err error) {
	s.mu.Lock()
	tables := slices.Collect(maps.Values(s.tables))
	s.mu.Unlock()
	for _, catchUp := range tables {
		err = errors.Join(err, catchUp())
	}
	return err
}

// follow reads what other nodes write, until ctx ends.
func (s *settings) follow(ctx context.Context, logger *slog.Logger) {
	changed := newSignal()
	defer s.broker.Listen(broker.Listener{TopicChanged: func(t *broker.Topic) {
		if t.Name() == settingsTopic {
			changed.raise()
		}
	}})()
	for ctx.Err() == nil {
		stop := func() {}
		if t := s.topic(); t != nil {
			stop = t.Notify(t.State().Last+1, changed.raise)
		}
		if err := s.catchUp(); err != nil {
			logger.Error("cannot follow RocketMQ's settings", "error", err)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
		stop()
	}
}

// A signal wakes one goroutine once, however often it was raised.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
