package sidecar

import (
	"context"
	"fmt"
	"log/slog"

	"example.com/tribus/internal/door/dapr/resource"
)

// orphans are the subscriptions that wait for a component.
func orphans(subscriptions []resource.Subscription, components []*component) []resource.Skipped {
	var notes []resource.Skipped
	for _, sub := range subscriptions {
		if named(components, sub.PubSub) == nil {
			reason := fmt.Sprintf("the app has no pub/sub component %q", sub.PubSub)
			notes = append(notes, resource.Skipped{Kind: "Subscription", Name: sub.Name, Reason: reason, Suspect: true, At: sub.At})
		}
	}
	return notes
}

// report logs what differs from the last load.
func (s *Sidecar) report(next []*component, skipped []resource.Skipped) {
	for _, c := range without(next, s.components) {
		s.logger.Info("component loaded", "name", c.Name, "type", c.Type, "backed-by", c.backing)
	}
	for _, c := range s.components {
		if named(next, c.Name) == nil {
			s.logger.Info("component removed", "name", c.Name)
		}
	}
	known := make(map[resource.Skipped]bool, len(s.skipped))
	for _, note := range s.skipped {
		known[note] = true
	}
	for _, note := range skipped {
		if known[note] {
			continue
		}
		level, what := slog.LevelInfo, []any{"kind", note.Kind, "name", note.Name}
		if note.Suspect {
			level = slog.LevelWarn
		}
		if note.Type != "" {
			what = append(what, "type", note.Type)
		}
		s.logger.Log(context.Background(), level, "skipped", append(what, "reason", note.Reason, "at", note.At.String())...)
	}
	s.skipped = skipped
}

// Backings says in words what became of each component, the skipped ones last.
func (s *Sidecar) Backings() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []string
	for _, c := range s.components {
		list = append(list, fmt.Sprintf("%s (%s) is backed by %s", c.Name, c.Type, c.backing))
	}
	for _, note := range s.skipped {
		if note.Type != "" {
			list = append(list, fmt.Sprintf("%s (%s) is skipped: %s", note.Name, note.Type, note.Reason))
		}
	}
	return list
}
