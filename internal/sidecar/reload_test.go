package sidecar

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"example.com/tribus/binder/memory"
)

func TestIgnoreErrorsDoesNotLetAMistakeRemoveAWorkingComponent(t *testing.T) {
	f := newFolder(t, componentYAML("own", "{type: pubsub.in-memory, ignoreErrors: true}"))
	s := f.open(Embedded{memory.New(nil)})
	before := s.components
	for _, spec := range []string{
		"{type: pubsub.in-memroy, ignoreErrors: true}",
		"{type: pubsub.in-memory, ignoreErrors: true, metadata: [{name: a, secretKeyRef: {name: missing}}]}",
	} {
		f.save(componentYAML("own", spec))
		if err := s.load(t.Context()); err == nil || !slices.Equal(s.components, before) || !isOpen(t, before[0].Binder) {
			t.Errorf("%s: got %v and %v", spec, err, s.Backings())
		}
	}
}

func TestBuiltInComponentNeverTakesOverFromTheUsersOwn(t *testing.T) {
	own := componentYAML("pubsub", "{type: pubsub.in-memory}")
	f := newFolder(t, own)
	s := f.open(Embedded{memory.New(nil)})
	for _, text := range []string{"", strings.Replace(own, "Component", "Compnent", 1)} {
		f.save(text)
		must(t, s.load(t.Context()))
		expectComponents(t, s, "")
	}
}

// A log in the resources folder is itself a change, and would grow without end.
func TestStandingMistakeIsLoggedOnceUnlessAReloadIsAskedFor(t *testing.T) {
	f := newFolder(t, "")
	s := f.open(Embedded{memory.New(nil)})
	var log strings.Builder
	s.logger = slog.New(slog.NewTextHandler(&log, nil))
	expectLogged := func(want int) {
		t.Helper()
		if got := strings.Count(log.String(), "could not reload"); got != want {
			t.Errorf("logged %d times, want %d", got, want)
		}
	}
	f.save("kind: [")
	s.reload(t.Context(), s.reload(t.Context(), ""))
	expectLogged(1)
	s.Reload(t.Context())
	expectLogged(2)
}
