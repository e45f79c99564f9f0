package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"example.com/tribus/internal/sidecar"
)

// Options say how apps are run.
type Options struct {
	Stdout, Stderr io.Writer
	// Stdin, if set, is the apps' standard input.
	Stdin *os.File
	// Alone is for one app from the command line, whose lines need not name it.
	Alone bool
	// Printable makes a notice that quotes a user's text safe for a terminal.
	Printable func(string) string
}

// An ExitError says that an app ended by itself, and not well.
type ExitError struct {
	ID    string
	State *os.ProcessState
}

func (e *ExitError) Error() string { return fmt.Sprintf("app %q ended with %s", e.ID, e.State) }

// A launched is an app whose sidecar runs.
type launched struct {
	*App
	sidecar        *sidecar.Standalone
	stdout, stderr lineWriter // the app's
}

type launcher struct {
	Options
	console *console
	logs    []*os.File
}

// Run starts every sidecar, then every app, and returns when they have all ended.
// An app's sidecar ends with it. When stop ends, they are all stopped in order,
// and when force ends too, nothing more is waited for.
func Run(stop, force context.Context, apps []*App, opts Options) error {
	stop, stopAll := context.WithCancel(stop)
	defer stopAll()
	l := &launcher{Options: opts, console: &console{lost: stopAll}}
	defer func() {
		for _, file := range l.logs {
			file.Close()
		}
	}()

	var all []*launched
	var startErr error
	for _, app := range apps {
		started, err := l.startSidecar(stop, app)
		if err != nil {
			if stop.Err() == nil {
				startErr = fmt.Errorf("app %q: %w", app.id(), err)
			}
			stopAll()
			break
		}
		all = append(all, started)
	}

	errs := make([]error, len(all))
	var running sync.WaitGroup
	for i, app := range all {
		var p *process
		if len(app.Command) > 0 && stop.Err() == nil {
			if p, startErr = l.startApp(app); startErr != nil {
				stopAll()
			}
		}
		running.Go(func() { errs[i] = l.supervise(stop, force, app, p) })
	}
	running.Wait()
	return errors.Join(startErr, errors.Join(errs...))
}

func (l *launcher) notice(format string, args ...any) {
	fmt.Fprintln(lineWriter{console: l.console, screen: l.Stdout}, l.Printable(fmt.Sprintf(format, args...)))
}

// log returns the writer for one of an app's two logs.
func (l *launcher) log(app *App, screen io.Writer, label, fileKind string, d destination) (lineWriter, error) {
	if !l.Alone {
		label += " - " + app.id()
	}
	w, err := lineWriter{console: l.console, screen: screen, prefix: l.Printable("== " + label + " == ")}.routed(d, app, fileKind)
	if w.file != nil {
		l.logs = append(l.logs, w.file)
	}
	return w, err
}

func (l *launcher) startSidecar(ctx context.Context, app *App) (*launched, error) {
	if err := app.complete(); err != nil {
		return nil, err
	}
	// Scripts written for "dapr run" wait for this line, or for the next.
	l.notice("Validating config and starting app %q", app.id())
	sidecarLog, sidecarErr := l.log(app, l.Stderr, "DAPR", "daprd", app.sidecarLog)
	stdout, appErr := l.log(app, l.Stdout, "APP", "app", app.appLog)
	if err := errors.Join(sidecarErr, appErr); err != nil {
		return nil, err
	}
	stderr := stdout
	if stderr.screen != nil {
		stderr.screen = l.Stderr
	}
	s, err := sidecar.Start(ctx, app.Sidecar, sidecar.Options{
		Logger: sidecar.NewLogger(sidecarLog, app.Sidecar, app.Flags), LookupEnv: app.lookupEnv, Dir: app.Dir,
	})
	if err != nil {
		return nil, err
	}
	l.notice("Started Dapr with app id %q. HTTP Port: %s. gRPC Port: %s", app.id(), portOf(s, sidecar.HTTP), portOf(s, sidecar.GRPC))
	for _, backing := range s.Backings() {
		l.notice("  %s", backing)
	}
	return &launched{app, s, stdout, stderr}, nil
}

func (l *launcher) startApp(app *launched) (*process, error) {
	cmd := command(app.App)
	cmd.Dir, cmd.Env = app.Dir, app.environ(app.sidecar)
	if l.Stdin != nil {
		cmd.Stdin = l.Stdin
	}
	p, err := startProcess(cmd, app.stdout, app.stderr)
	if err != nil {
		return nil, fmt.Errorf("start app %q: %w", app.id(), err)
	}
	return p, nil
}

// supervise returns when the app and its sidecar have ended. p is nil if the app
// was not started here.
func (l *launcher) supervise(stop, force context.Context, app *launched, p *process) error {
	var exited <-chan struct{}
	if p != nil {
		exited = p.exited
	}
	var failure error
	select {
	case <-exited:
		if !p.cmd.ProcessState.Success() {
			failure = &ExitError{app.id(), p.cmd.ProcessState}
		}
	case <-stop.Done():
	case <-app.sidecar.Door.ShutdownRequested():
	case <-app.sidecar.Failed():
	}
	if p != nil {
		app.sidecar.StopDelivering(force)
		switch killed := p.stop(force); {
		case killed:
			l.notice("Killed app %q, which did not stop when asked", app.id())
		case failure != nil && !l.Alone:
			l.notice("App %q ended with %s", app.id(), p.cmd.ProcessState)
		case failure == nil:
			l.notice("Exited App successfully: %s", app.id())
		}
	}
	return errors.Join(failure, app.sidecar.Stop(force))
}
