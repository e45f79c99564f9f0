// Package sidecar connects Dapr's YAML to the Dapr door: it reads the resources,
// gives each pub/sub component a binder, and follows changes to the files.
//
// Invariants:
//  1. A load takes effect whole or not at all. After a mistake in any file, the
//     earlier resources stay in use.
//  2. A component whose settings are the same keeps its binder across a reload.
//  3. A binder is closed only after the door has let go of it.
package sidecar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/door/dapr"
	"example.com/tribus/internal/door/dapr/resource"
)

// handoverTimeout is how long a reload waits for the handlers of a component
// that it replaces. Their messages are then delivered again.
const handoverTimeout = 30 * time.Second

// Options are what a Sidecar needs besides the app's settings. Only Broker is
// required.
type Options struct {
	Broker Broker
	Logger *slog.Logger
	// LookupEnv and Dir are the environment and working directory in which
	// resources are read. They default to the process's own.
	LookupEnv func(name string) (string, bool)
	Dir       string
}

// A Sidecar is a Dapr door with its resources. The caller gives Door its
// listeners, and stops it through Shutdown.
type Sidecar struct {
	Door *dapr.Server

	app    config.App
	opts   Options
	logger *slog.Logger

	stopWatching context.CancelFunc
	watching     sync.WaitGroup

	mu         sync.Mutex // held throughout a load
	components []*component
	usesBroker bool // a component is, or has been, backed by opts.Broker
	hotReload  bool
	skipped    []resource.Skipped
}

// Open reads the app's resources and connects its components. Shutdown must
// follow.
func Open(ctx context.Context, app config.App, opts Options) (*Sidecar, error) {
	s := &Sidecar{app: app, opts: opts, logger: cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)), stopWatching: func() {}}
	options := app.DoorOptions()
	options.Logger = s.logger
	var err error
	if s.Door, err = dapr.New(options); err != nil {
		return nil, err
	}

	var watcher *resource.Watcher
	if paths := slices.Concat(app.ResourcePaths, app.ConfigFiles); len(paths) > 0 {
		if watcher, err = resource.NewWatcher(paths...); err != nil {
			s.logger.Warn("changes to the resources will not be noticed", "error", err)
		}
	}
	err = s.load(ctx)
	if watcher != nil {
		watching, stop := context.WithCancel(context.Background())
		s.stopWatching = stop
		s.watching.Go(func() { s.follow(watching, watcher) })
	}
	if err != nil {
		return nil, errors.Join(err, s.Shutdown(context.Background()))
	}
	return s, nil
}

func (s *Sidecar) follow(ctx context.Context, watcher *resource.Watcher) {
	defer watcher.Close()
	for watcher.Wait(ctx) == nil {
		s.mu.Lock()
		wanted := s.hotReload
		s.mu.Unlock()
		if wanted {
			s.Reload(ctx)
		}
	}
}

// Reload reads the files again, even if the Configuration turns HotReload off,
// and logs what comes of it. It must not be called during or after Shutdown.
func (s *Sidecar) Reload(ctx context.Context) {
	if err := s.load(ctx); err != nil && ctx.Err() == nil {
		s.logger.Error("could not reload the resources, so nothing has changed", "error", err)
	}
}

func (s *Sidecar) load(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	configuration, set, err := read(s.app, s.opts)
	if err != nil {
		return err
	}
	next, err := s.connect(ctx, set)
	handover, cancel := context.WithTimeout(ctx, handoverTimeout)
	defer cancel()
	resources := dapr.Resources{Subscriptions: set.Subscriptions, Resiliency: set.Resiliency, Configuration: configuration}
	for _, c := range next {
		resources.Components = append(resources.Components, c.Component)
	}
	if err == nil {
		err = s.Door.Load(handover, resources)
	}
	if err != nil {
		return errors.Join(err, closeAll(handover, without(next, s.components)))
	}

	s.report(next, slices.Concat(configuration.Skipped, set.Skipped, orphans(set.Subscriptions, next)))
	if err := closeAll(handover, without(s.components, next)); err != nil {
		s.logger.Warn("closed a component without waiting for its handlers", "error", err)
	}
	s.components, s.hotReload = next, configuration.HotReload
	return nil
}

// Check returns the mistakes in the app's files, and connects to nothing.
func Check(app config.App) error {
	_, _, err := read(app, Options{})
	return err
}

func read(settings config.App, opts Options) (resource.Configuration, *resource.Set, error) {
	app := resource.App{ID: settings.ID, Namespace: settings.Namespace, LookupEnv: opts.LookupEnv, Dir: opts.Dir}
	app.NeedsSecret = func(kind, entry string) bool {
		return !isBackedByTribus(settings, kind) || slices.Contains(tribusEntries, strings.ToLower(entry))
	}
	configuration, err := resource.LoadConfiguration(app, settings.ConfigFiles...)
	if err != nil {
		return configuration, nil, err
	}
	app.DeniedComponents = configuration.DeniedComponents
	set, err := resource.Load(app, settings.ResourcePaths...)
	if err != nil {
		return configuration, nil, err
	}
	return configuration, set, dapr.Check(set.Subscriptions, set.Resiliency)
}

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
	for _, note := range skipped {
		if slices.Contains(s.skipped, note) {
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

// Shutdown stops the door as [dapr.Server.Shutdown] does, and closes the
// components. It leaves the Broker open.
func (s *Sidecar) Shutdown(ctx context.Context) error {
	s.stopWatching()
	s.watching.Wait()
	err := s.Door.Shutdown(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(err, closeAll(ctx, s.components))
}
