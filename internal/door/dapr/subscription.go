package dapr

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"example.com/tribus/internal/door/dapr/policy"
	"example.com/tribus/internal/door/dapr/resource"
)

// An origin says how a subscription was made, in the word that status uses.
type origin string

const (
	declarative  origin = "DECLARATIVE"
	programmatic origin = "PROGRAMMATIC"
	streaming    origin = "STREAMING"
)

var (
	errNoRoute = errors.New("it has no route")
	errNoMatch = errors.New("no routing rule matches the message")
	// errUnroutable marks a failure that a retry policy cannot mend.
	errUnroutable = errors.New("cannot route the message")
)

// A subscription is the app's wish for a topic, with its rules compiled.
type subscription struct {
	resource.Subscription
	origin origin
	rules  []rule
	raw    bool
	flaw   error // why it cannot be served, whatever the component
}

type rule struct {
	condition *policy.Condition // nil matches every event
	path      string
}

func newRule(spec resource.Rule) (r rule, err error) {
	if spec.Match != "" {
		r.condition, err = policy.ParseCondition(spec.Match)
	}
	r.path = spec.Path
	return r, err
}

func newSubscription(spec resource.Subscription, from origin) *subscription {
	s := &subscription{Subscription: spec, origin: from}
	s.raw, s.flaw = parseRawPayload(spec.Metadata[rawPayloadKey])
	for _, r := range spec.Rules {
		compiled, err := newRule(r)
		s.rules, s.flaw = append(s.rules, compiled), cmp.Or(s.flaw, err)
	}
	if s.Topic == "" {
		s.flaw = errors.New("topic is empty")
	}
	return s
}

// hasDeadLetterTopic does not count the topic itself, where a failing message
// would circle for ever.
func (s *subscription) hasDeadLetterTopic() bool {
	return s.DeadLetterTopic != "" && s.DeadLetterTopic != s.Topic
}

// A source is what an app can have one subscription to.
type source struct{ pubsub, topic string }

func (s *subscription) source() source { return source{s.PubSub, s.Topic} }

func (s *subscription) String() string { return "subscription to " + s.PubSub + "/" + s.Topic }

// setting returns a value of the metadata, whatever the letter case of its name.
func (s *subscription) setting(name string) string { return mapMetadata(s.Metadata).get("", name) }

func (s *subscription) isSameAs(other *subscription) bool {
	return s.DeadLetterTopic == other.DeadLetterTopic && s.Bulk == other.Bulk && maps.Equal(s.Metadata, other.Metadata) &&
		slices.EqualFunc(s.Rules, other.Rules, func(a, b resource.Rule) bool { return a.Match == b.Match && a.Path == b.Path })
}

// route returns the path of the first rule that matches event. The event is
// decoded only if a rule looks at it.
func (s *subscription) route(event []byte) (string, error) {
	var variables map[string]any
	for _, r := range s.rules {
		if r.condition == nil {
			return r.path, nil
		}
		if variables == nil {
			var decoded map[string]any
			if err := json.Unmarshal(event, &decoded); err != nil {
				return "", fmt.Errorf("%w: %w", errUnroutable, err)
			}
			variables = map[string]any{"event": decoded}
		}
		if holds, err := r.condition.Holds(variables); err != nil {
			return "", fmt.Errorf("%w: %w", errUnroutable, err)
		} else if holds {
			return r.path, nil
		}
	}
	return "", errNoMatch
}
