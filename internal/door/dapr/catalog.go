package dapr

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"sync"

	"example.com/tribus/internal/door/dapr/policy"
	"example.com/tribus/internal/door/dapr/resource"
)

// A catalog is the resources in use. It is replaced, never changed.
type catalog struct {
	components    map[string]*component
	declared      []*subscription
	configuration resource.Configuration
}

func (c *catalog) sortedComponents() []*component {
	sorted := make([]*component, 0, len(c.components))
	for _, name := range slices.Sorted(maps.Keys(c.components)) {
		sorted = append(sorted, c.components[name])
	}
	return sorted
}

// policies are a component's, in each direction.
type policies struct {
	spec              resource.Policies
	inbound, outbound *policy.Policy
}

func newPolicies(spec resource.Policies, logger *slog.Logger) (*policies, error) {
	inbound, err := policy.New(spec.Inbound, logger.With("direction", "inbound"))
	if err != nil {
		return nil, err
	}
	outbound, err := policy.New(spec.Outbound, logger.With("direction", "outbound"))
	return &policies{spec, inbound, outbound}, err
}

// Check compiles the CEL expressions of subscriptions and circuit breakers. Its
// error is a *yamlfile.Error, or several joined. Load checks them too.
func Check(subscriptions []resource.Subscription, resiliency resource.Resiliency) error {
	faults := make(map[string]error) // by text, as targets share breakers
	note := func(err error) {
		if err != nil {
			faults[err.Error()] = err
		}
	}
	for _, spec := range subscriptions {
		for _, r := range spec.Rules {
			if _, err := newRule(r); err != nil {
				note(r.At.Errorf("%w", err))
			}
		}
	}
	for _, spec := range append(slices.Collect(maps.Values(resiliency.Targets)), resiliency.Default) {
		_, err := newPolicies(spec, slog.New(slog.DiscardHandler))
		note(err)
	}
	var sorted []error
	for _, text := range slices.Sorted(maps.Keys(faults)) {
		sorted = append(sorted, faults[text])
	}
	return errors.Join(sorted...)
}

// Load replaces the door's resources. Call it before serving, and again on each
// reload. It returns once nothing is being delivered from a binder that r leaves
// out; if ctx ends first, those deliveries are cut short and come again later.
// After an error the earlier resources stay in use.
func (s *Server) Load(ctx context.Context, r Resources) error {
	if err := errors.Join(Check(r.Subscriptions, r.Resiliency), checkComponents(r.Components)); err != nil {
		return err
	}
	s.loading.Lock()
	defer s.loading.Unlock()

	old := s.catalog.Load()
	next := &catalog{components: make(map[string]*component), configuration: r.Configuration}
	for _, spec := range r.Components {
		c := old.components[spec.Name]
		if c == nil || !c.isSameAs(spec) {
			c = s.newComponent(spec)
		}
		// An unchanged breaker keeps its state.
		if wanted, now := r.Resiliency.For(c.Name), c.policies.Load(); now == nil || !reflect.DeepEqual(now.spec, wanted) {
			p, _ := newPolicies(wanted, c.logger) // Check has seen to the error
			c.policies.Store(p)
		}
		next.components[c.Name] = c
	}
	for _, spec := range r.Subscriptions {
		next.declared = append(next.declared, newSubscription(spec, declarative))
	}
	s.catalog.Store(next)
	s.subscriber.use(next)

	var retiring sync.WaitGroup
	for name, c := range old.components {
		if next.components[name] != c {
			retiring.Go(func() { c.retire(ctx) })
		}
	}
	retiring.Wait()
	return nil
}

func checkComponents(components []Component) error {
	seen := make(map[string]bool)
	for _, c := range components {
		if c.Name == "" || c.Binder == nil || seen[c.Name] {
			return fmt.Errorf("component %q needs a binder and a name of its own", c.Name)
		}
		seen[c.Name] = true
	}
	return nil
}
