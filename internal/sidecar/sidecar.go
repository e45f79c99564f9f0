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
	// builtInReplaced is set once the resources have defined a "pubsub". If its file
	// then goes missing, its messages must not go to another broker, free of its scopes.
	builtInReplaced bool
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
	for failure := ""; watcher.Wait(ctx) == nil; {
		s.mu.Lock()
		wanted := s.hotReload
		s.mu.Unlock()
		if wanted {
			failure = s.reload(ctx, failure)
		}
	}
}

// Reload reads the files again, even if the Configuration turns HotReload off,
// and logs what comes of it. It must not be called during or after Shutdown.
func (s *Sidecar) Reload(ctx context.Context) { s.reload(ctx, "") }

// reload returns why it failed, or "". It does not log the known failure again: in
// a log that lies among the resources, each line would cause the next reload.
func (s *Sidecar) reload(ctx context.Context, known string) (failure string) {
	err := s.load(ctx)
	if err == nil || ctx.Err() != nil {
		return ""
	}
	if err.Error() != known {
		s.logger.Error("could not reload the resources, so nothing has changed", "error", err)
	}
	return err.Error()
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
	s.builtInReplaced = s.builtInReplaced || slices.Contains(set.PubSubNames, builtInName)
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
