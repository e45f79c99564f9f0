package dapr

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A subscription is one entry of the app's answer to GET /dapr/subscribe.
// encoding/json ignores the case of keys, which the SDKs disagree on.
type subscription struct {
	Pubsub          string            `json:"pubsubname"`
	Topic           string            `json:"topic"`
	Metadata        map[string]string `json:"metadata"`
	DeadLetterTopic string            `json:"deadLetterTopic"`
	Route           string            `json:"route"`
	Routes          struct {
		Rules   []rule `json:"rules"`
		Default string `json:"default"`
	} `json:"routes"`
	Bulk struct {
		Enabled bool `json:"enabled"`
	} `json:"bulkSubscribe"`
}

type rule struct {
	Match string `json:"match,omitempty"`
	Path  string `json:"path"`
}

// parseSubscriptions reads the app's list. Of several entries for one topic the
// last with a route counts.
func parseSubscriptions(body []byte) ([]*subscription, error) {
	var entries []subscription
	if len(bytes.TrimSpace(body)) > 0 {
		if err := json.Unmarshal(body, &entries); err != nil {
			return nil, fmt.Errorf("the answer is not a list of subscriptions: %w", err)
		}
	}
	var subs []*subscription
	for _, entry := range entries {
		switch i := slices.IndexFunc(subs, entry.sameTopic); {
		case i < 0:
			subs = append(subs, &entry)
		case entry.hasRoute():
			subs[i] = &entry
		}
	}
	return subs, nil
}

func (s *subscription) sameTopic(other *subscription) bool {
	return s.Pubsub == other.Pubsub && s.Topic == other.Topic
}

func (s *subscription) hasRoute() bool { return len(s.Routes.Rules) > 0 || s.path() != "" }

// path returns the route that every message takes. A rule with nothing to match
// takes them all.
func (s *subscription) path() string {
	if len(s.Routes.Rules) > 0 {
		return s.Routes.Rules[0].Path
	}
	return cmp.Or(s.Routes.Default, s.Route)
}

func (s *subscription) rawPayload() (bool, error) { return parseRawPayload(s.Metadata[rawPayloadKey]) }

// check returns why s cannot be served from the named component.
func (s *subscription) check(component string) error {
	switch {
	case s.Pubsub != component:
		return fmt.Errorf("pubsub %s is not found: the only component is named %s", s.Pubsub, component)
	case s.Topic == "":
		return errors.New("topic is empty")
	case !s.hasRoute():
		return errors.New("it has no route")
	case slices.ContainsFunc(s.Routes.Rules, func(r rule) bool { return strings.TrimSpace(r.Match) != "" }):
		return errors.New("routes.rules is not supported: use route or routes.default")
	case s.Bulk.Enabled:
		return errors.New("bulkSubscribe is not supported")
	case s.DeadLetterTopic == s.Topic:
		return errors.New("deadLetterTopic is the topic itself, so a failing message would circle for ever")
	}
	_, err := s.rawPayload()
	return err
}

func (s *subscription) String() string { return "subscription to " + s.Pubsub + "/" + s.Topic }
