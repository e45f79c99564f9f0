package dapr

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/policy"
)

const (
	// maxCachedProducers bounds a component's cache, which is emptied when full.
	maxCachedProducers = 4096
	bindTimeout        = 10 * time.Second
)

var errRetired = errors.New("the component is being reloaded or shut down")

// A component is a binder under the name that apps know it by.
type component struct {
	Component
	logger   *slog.Logger
	appID    string
	group    string // empty if the app has no id
	policies atomic.Pointer[policies]

	// Each consumer takes messages and runs handlers within these.
	taking, handling phase
	consumers        sync.WaitGroup

	mu        sync.RWMutex
	producers map[string]binder.Producer // by topic
	couriers  []*courier                 // replaced, never changed
}

func (s *Server) newComponent(spec Component) *component {
	return &component{
		Component: spec, logger: s.opts.Logger.With("pubsub", spec.Name), appID: s.opts.AppID, group: spec.Group(s.opts.AppID, s.opts.Namespace),
		taking: newPhase(s.subscribing), handling: newPhase(s.handling),
		producers: make(map[string]binder.Producer),
	}
}

func (c *component) isSameAs(other Component) bool {
	return c.Binder == other.Binder && c.Type == other.Type && c.Version == other.Version &&
		c.ConsumerID == other.ConsumerID && c.TopicPrefix == other.TopicPrefix &&
		reflect.DeepEqual(c.Access, other.Access) && maps.Equal(c.Metadata.Map(), other.Metadata.Map())
}

// publish stores m, under the outbound policy.
func (c *component) publish(ctx context.Context, topic string, m *binder.Message) error {
	return c.underPolicy(ctx, topic, func(ctx context.Context, p binder.Producer) error { return p.Publish(ctx, m) })
}

// publishAll is publish for many. It returns nil, or each message's outcome. A
// retry carries only the messages that failed.
func (c *component) publishAll(ctx context.Context, topic string, messages []binder.Message) []error {
	outcomes := make([]error, len(messages))
	places := make([]int, len(messages)) // in outcomes, of what is left in messages
	for i := range places {
		places[i] = i
	}
	err := c.underPolicy(ctx, topic, func(ctx context.Context, p binder.Producer) (failure error) {
		left := 0
		for i, err := range p.PublishAll(ctx, messages) {
			if err != nil {
				outcomes[places[i]], failure = err, err
				messages[left], places[left] = messages[i], places[i]
				left++
			} else {
				outcomes[places[i]] = nil
			}
		}
		messages, places = messages[:left], places[:left]
		return failure
	})
	if err == nil {
		return nil
	}
	for _, place := range places {
		outcomes[place] = cmp.Or(outcomes[place], err)
	}
	return outcomes
}

func (c *component) underPolicy(ctx context.Context, topic string, publish func(context.Context, binder.Producer) error) error {
	outbound := c.policies.Load().outbound
	for attempts := 1; ; attempts++ {
		var err error
		refusal := outbound.Try(ctx, func(ctx context.Context) policy.Outcome {
			var producer binder.Producer
			if producer, err = c.producer(ctx, topic); err == nil {
				err = publish(ctx, producer)
			}
			if err != nil {
				return policy.Failed
			}
			return policy.Succeeded
		})
		if err = cmp.Or(refusal, err); err == nil || errors.Is(err, binder.ErrClosed) || errors.Is(err, errors.ErrUnsupported) {
			return err
		}
		if delay, again := outbound.RetryDelay(attempts, err); !again || !sleep(ctx, delay) {
			return err
		}
	}
}

func (c *component) producer(ctx context.Context, topic string) (binder.Producer, error) {
	c.mu.RLock()
	producer := c.producers[topic]
	c.mu.RUnlock()
	if producer != nil {
		return producer, nil
	}

	topic = strings.Clone(topic) // or the cache would pin the request's whole path
	producer, err := c.Binder.BindProducer(ctx, binder.ProducerConfig{Destination: c.TopicPrefix + topic})
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.producers) >= maxCachedProducers {
		clear(c.producers)
	}
	c.producers[topic] = producer
	return producer, nil
}

// consume binds a consumer for the app's group. When taking ends, which must be
// no later than c.taking, the consumer is closed and then so is the channel.
func (c *component) consume(taking context.Context, topic string, config binder.ConsumerConfig, handler binder.Handler) (<-chan struct{}, error) {
	c.mu.Lock()
	if c.taking.Err() != nil {
		c.mu.Unlock()
		return nil, errRetired
	}
	c.consumers.Add(1)
	c.mu.Unlock()

	ctx, cancel := context.WithTimeout(taking, bindTimeout)
	defer cancel()
	config.Destination, config.Group = c.TopicPrefix+topic, c.group
	consumer, err := c.Binder.BindConsumer(ctx, config, handler)
	if err != nil {
		c.consumers.Done()
		return nil, err
	}
	closed := make(chan struct{})
	context.AfterFunc(taking, func() {
		defer c.consumers.Done()
		defer close(closed)
		if err := consumer.Close(c.handling); err != nil {
			c.logger.Warn("any unfinished messages will be delivered again", "topic", topic, "error", err)
		}
	})
	return closed, nil
}

// enlist counts a courier among liveCouriers until it stops.
func (c *component) enlist(added *courier) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.couriers = append(withoutStopped(c.couriers), added)
}

func (c *component) liveCouriers() []*courier {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return withoutStopped(c.couriers)
}

func withoutStopped(couriers []*courier) []*courier {
	return slices.DeleteFunc(slices.Clone(couriers), func(c *courier) bool { return c.taking.Err() != nil })
}

// retire closes every consumer, and cuts their handlers short if ctx ends.
func (c *component) retire(ctx context.Context) {
	c.mu.Lock()
	c.taking.end()
	c.mu.Unlock()
	defer c.handling.end()
	defer context.AfterFunc(ctx, c.handling.end)()
	c.consumers.Wait()
}
