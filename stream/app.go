package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"example.com/tribus/binder"
)

// A Part is what an app is made of: a [Producer], [Consumer] or [Function], or a
// setting such as [Use]. A setting applies to the whole app, wherever it is listed.
type Part interface{ addTo(*App) }

type partFunc func(*App)

func (f partFunc) addTo(a *App) { f(a) }

// WithBinder uses b in place of the binder that the configuration names, as a test
// does with an embedded broker. The app leaves b open.
func WithBinder(b binder.Binder) Part { return partFunc(func(a *App) { a.binder = b }) }

// WithLogger replaces [slog.Default], to which failed attempts and lost connections go.
func WithLogger(logger *slog.Logger) Part { return partFunc(func(a *App) { a.logger = logger }) }

// A binding joins one name in the code to the broker.
type binding interface {
	fmt.Stringer
	// plan reads and checks the binding's configuration, and returns what it needs.
	plan(*App) (binder.Capabilities, error)
	bind(context.Context, *App) error
}

// An App is a set of running producers and consumers.
type App struct {
	config     Config
	binder     binder.Binder
	ownsBinder bool
	logger     *slog.Logger
	codecs     codecs
	middleware []Middleware

	producers, consumers []binding
	// Stopping closes the consumers, then the check-backs, and then unbinds the
	// producers, since each may use the next.
	handling, checking []binder.Consumer
	unbind             []func()

	stop    context.CancelFunc
	stopped chan struct{}
	err     error
}

// Start connects to the broker and binds the parts. It checks all of them before it
// binds any, and the producers are ready before the first handler runs. The app runs
// until ctx ends or it is closed, and then drains.
func Start(ctx context.Context, config Config, parts ...Part) (*App, error) {
	a := &App{config: config, codecs: builtInCodecs(), stopped: make(chan struct{})}
	for _, part := range parts {
		part.addTo(a)
	}
	a.logger = cmp.Or(a.logger, slog.Default())
	if err := a.start(ctx); err != nil {
		return nil, errors.Join(err, a.drain())
	}
	ctx, a.stop = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		a.err = a.drain()
		close(a.stopped)
	})
	return a, nil
}

// Run is [Start] and then [App.Wait].
func Run(ctx context.Context, config Config, parts ...Part) error {
	a, err := Start(ctx, config, parts...)
	if err != nil {
		return err
	}
	return a.Wait()
}

// Wait returns once the app has stopped and drained. It fails if handlers outlasted
// the DrainTimeout and were cancelled. Their messages are delivered again.
func (a *App) Wait() error {
	<-a.stopped
	return a.err
}

// Close stops the app as the end of its context does, and waits. A handler must not
// call it.
func (a *App) Close() error {
	a.stop()
	return a.Wait()
}

func (a *App) start(ctx context.Context) error {
	bindings := slices.Concat(a.producers, a.consumers)
	needs := make(map[string]binder.Capabilities)
	if err := checkEach(bindings, func(b binding) (err error) {
		if _, repeated := needs[b.String()]; repeated {
			return errors.New("the app has two of that name")
		}
		needs[b.String()], err = b.plan(a)
		return err
	}); err != nil {
		return err
	}
	if err := a.connect(ctx); err != nil {
		return err
	}
	if err := checkEach(bindings, func(b binding) error { return a.require(needs[b.String()]) }); err != nil {
		return err
	}
	for _, b := range bindings {
		if err := b.bind(ctx, a); err != nil {
			return fmt.Errorf("%s: %w", b, err)
		}
	}
	return nil
}

// checkEach reports every mistake, so that one start shows them all.
func checkEach(bindings []binding, check func(binding) error) error {
	var errs []error
	for _, b := range bindings {
		if err := check(b); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", b, err))
		}
	}
	return errors.Join(errs...)
}

func (a *App) connect(ctx context.Context) error {
	c := a.config.Binder
	if a.binder != nil {
		return nil
	}
	if c.Type == "" {
		return errors.New("binder.type is missing")
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.ConnectTimeout, defaultConnectTimeout))
	defer cancel()
	opened, err := binder.Open(ctx, c.Type, c.Metadata, a.logger)
	if errors.Is(err, binder.ErrUnknownType) {
		return fmt.Errorf(`%w: import its package, or _ "example.com/tribus/binder/all"`, err)
	} else if err != nil {
		return fmt.Errorf("binder %s: %w", c.Type, err)
	}
	a.binder, a.ownsBinder = opened, true
	return nil
}

func (a *App) require(needs binder.Capabilities) error {
	err := a.binder.Capabilities().Require(needs)
	if err != nil && a.ownsBinder {
		return fmt.Errorf("%s: %w", a.config.Binder.Type, err)
	}
	return err
}

func (a *App) drain() error {
	timeout := cmp.Or(a.config.DrainTimeout, defaultDrainTimeout)
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	err := cmp.Or(closeTogether(ctx, a.handling), closeTogether(ctx, a.checking))
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("handlers were cancelled after the drainTimeout of %v, and their messages will come again: %w", timeout, err)
	}
	for _, unbind := range a.unbind {
		unbind()
	}
	if a.ownsBinder {
		err = cmp.Or(err, a.binder.Close(ctx))
	}
	return err
}

func closeTogether(ctx context.Context, consumers []binder.Consumer) error {
	errs := make([]error, len(consumers))
	var closing sync.WaitGroup
	for i, c := range consumers {
		closing.Go(func() { errs[i] = c.Close(ctx) })
	}
	closing.Wait()
	return cmp.Or(errs...)
}

// lookUp returns the checked configuration of a name.
func lookUp[C interface{ check() error }](configs map[string]C, section, name string) (C, error) {
	c, found := configs[name]
	if !found {
		known := strings.Join(slices.Sorted(maps.Keys(configs)), ", ")
		return c, fmt.Errorf("it is not among the configuration's %s (%s)", section, cmp.Or(known, "there are none"))
	}
	return c, c.check()
}
