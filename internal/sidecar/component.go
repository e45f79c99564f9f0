package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"example.com/tribus/binder"
	"example.com/tribus/binder/memory"
	"example.com/tribus/internal/config"
	"example.com/tribus/internal/door/dapr"
	"example.com/tribus/internal/door/dapr/resource"
)

const (
	builtInName = "pubsub"

	typeTribus = "pubsub.tribus"
	typeMemory = "pubsub.in-memory"
	typeKafka  = "pubsub.kafka"
)

const replaceHint = "--" + config.ReplaceBrokersFlag + " serves it from Tribus"

// tribusEntries are the metadata that a component backed by Tribus obeys.
var tribusEntries = []string{
	"consumerid", "consumergroup", "publishingscopes", "subscriptionscopes", "allowedtopics", "protectedtopics", "ordered", "concurrency",
}

func isBackedByTribus(app config.App, kind string) bool {
	return kind == typeTribus || app.ReplaceBrokers && kind != typeMemory
}

// A component is a pub/sub component that is connected.
type component struct {
	dapr.Component
	backing string
}

// A share is one component's use of the Tribus broker, which outlives it.
type share struct{ binder.Binder }

// Close has nothing to do: the door has closed the component's consumers.
func (share) Close(context.Context) error { return nil }

// connect returns the components of set, those it has connected even after an
// error. One that has ignoreErrors and cannot connect joins set.Skipped.
func (s *Sidecar) connect(ctx context.Context, set *resource.Set) ([]*component, error) {
	var next []*component
	add := func(wanted resource.Component) error {
		c, err := s.keepOrOpen(ctx, wanted)
		switch {
		case err == nil:
			next = append(next, c)
		case wanted.IgnoreErrors:
			set.Skipped = append(set.Skipped, wanted.Failed(err))
		default:
			return wanted.At.Errorf("component %q: %w", wanted.Name, err)
		}
		return nil
	}
	for _, wanted := range set.Components {
		if err := add(wanted); err != nil {
			return next, err
		}
	}
	// ignoreErrors lets the app start without a component. It does not let a mistake
	// take away one that works.
	for _, note := range set.Skipped {
		if note.Failed && named(s.components, note.Name) != nil {
			return next, note.At.Errorf("component %q is in use: %s", note.Name, note.Reason)
		}
	}
	// An app that has other brokers does not start a local one just for this. A
	// "pubsub" that is out of the app's scope must stay out of its reach.
	wantsBuiltIn := s.usesBroker || s.opts.Broker.Chosen() || len(set.PubSubNames) == 0
	if wantsBuiltIn && !s.builtInReplaced && !slices.Contains(set.PubSubNames, builtInName) {
		err := add(resource.Component{Name: builtInName, Type: typeTribus, Version: "v1", InitTimeout: resource.DefaultInitTimeout})
		return next, err
	}
	return next, nil
}

func (s *Sidecar) keepOrOpen(ctx context.Context, wanted resource.Component) (*component, error) {
	if old := named(s.components, wanted.Name); old != nil && old.Type == wanted.Type && maps.Equal(old.Metadata.Map(), wanted.Metadata.Map()) {
		return old, nil
	}
	c := &component{Component: dapr.Component{Component: wanted}}
	logger := s.logger.With("component", c.Name)
	switch {
	case c.Type == typeMemory:
		c.Binder, c.backing = memory.New(logger), "this sidecar's memory, which stores nothing"
	case isBackedByTribus(s.app, c.Type):
		shared, err := s.opts.Broker.Connect(ctx, c.InitTimeout)
		if err != nil {
			return nil, err
		}
		c.Binder, c.backing, s.usesBroker = share{shared}, s.opts.Broker.String(), true
		c.takeConsumerGroup()
	default:
		return c, s.connectForeign(ctx, c, logger)
	}
	return c, nil
}

// connectForeign connects c to the broker that it names, through a binder that the
// program has imported.
func (s *Sidecar) connectForeign(ctx context.Context, c *component, logger *slog.Logger) (err error) {
	if c.Type == typeKafka {
		c.takeConsumerGroup()
	}
	metadata := c.Metadata.Map()
	maps.DeleteFunc(metadata, func(key, _ string) bool { return strings.EqualFold(key, "consumerID") })
	metadata["consumerID"] = c.Group(s.app.ID, s.app.Namespace)

	ctx, cancel := context.WithTimeout(ctx, c.InitTimeout)
	defer cancel()
	if c.Binder, err = binder.Open(ctx, c.Type, metadata, logger); err != nil {
		return fmt.Errorf("%w; %s", err, replaceHint)
	}
	c.Foreign, c.backing = true, "the broker that it names"
	return nil
}

// takeConsumerGroup obeys the key by which Kafka and RocketMQ components name their group.
func (c *component) takeConsumerGroup() {
	group, _ := c.Metadata.Get("consumerGroup")
	c.ConsumerID = cmp.Or(strings.TrimSpace(group), c.ConsumerID)
}

func named(components []*component, name string) *component {
	for _, c := range components {
		if c.Name == name {
			return c
		}
	}
	return nil
}

func without(components, others []*component) []*component {
	return slices.DeleteFunc(slices.Clone(components), func(c *component) bool { return slices.Contains(others, c) })
}

func closeAll(ctx context.Context, components []*component) error {
	var err error
	for _, c := range components {
		err = errors.Join(err, c.Binder.Close(ctx))
	}
	return err
}
