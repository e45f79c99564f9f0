package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/launch"
)

// echoWindow is the time in which a second signal counts as the first again. A
// wrapper such as npm or timeout passes on a signal that we have had directly.
const echoWindow = 250 * time.Millisecond

var (
	// runShorthands are those of "dapr run".
	runShorthands = map[string]string{
		"app-id": "a", "app-port": "p", "app-protocol": "P", "dapr-http-port": "H", "dapr-grpc-port": "G",
		"components-path": "d", "config": "c", "unix-domain-socket": "u", "dapr-internal-grpc-port": "I", "metrics-port": "M",
	}
	sidecarOnlyFlags = []string{"ports-file", "log-file", "dapr-block-shutdown-duration"}
	// everyAppFlags may go with a run file, and then apply to all its apps.
	everyAppFlags = []string{"broker", "data", config.ReplaceBrokersFlag, "insecure", "log-level", "log-as-json", "dapr-graceful-shutdown-seconds"}
)

func runCommand() *cobra.Command {
	app := launch.NewApp()
	command := &cobra.Command{
		Use:   "run [flags] [-- COMMAND...]",
		Short: `Run apps with a sidecar each, as "dapr run" does`,
		Long: `Run an app, or the apps of a Dapr run file, with a sidecar each.

Sidecars take free ports, which apps find in DAPR_HTTP_PORT and DAPR_GRPC_PORT.
Resources come from ~/.dapr/components unless others are named. Messages are
kept by the local broker, which is started if need be, or by --broker.

Ctrl-C lets handlers finish and stops the apps. A second Ctrl-C kills them.`,
		Example: `  tribus run --app-id shop --app-port 3000 -- node app.js
  tribus run -f dapr.yaml --replace-brokers`,
	}
	flags := command.Flags()
	flags.SortFlags = false
	runFile := flags.StringP("run-file", "f", "", "Dapr multi-app run `file`, or the folder of a dapr.yaml")
	flags.StringVar(&app.RuntimePath, "runtime-path", "", "`folder` that holds .dapr, in place of the home folder")
	app.Flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Shorthand = runShorthands[flag.Name]; !slices.Contains(sidecarOnlyFlags, flag.Name) {
			flags.AddFlag(flag)
		}
	})

	command.RunE = func(command *cobra.Command, args []string) (err error) {
		options := launch.Options{Stdout: command.OutOrStdout(), Stderr: command.ErrOrStderr(), Printable: printable}
		apps := []*launch.App{app}
		if flags.Changed("run-file") {
			apps, err = appsOfRunFile(command, *runFile, args)
		} else {
			app.Command, options.Alone = args, true
			app.Dir, err = os.Getwd()
			// A process group in the background is stopped if it reads the terminal.
			if stdin, ok := command.InOrStdin().(*os.File); ok && !term.IsTerminal(int(stdin.Fd())) {
				options.Stdin = stdin
			}
		}
		if err != nil {
			return err
		}
		return runApps(apps, options)
	}
	return command
}

func appsOfRunFile(command *cobra.Command, path string, args []string) ([]*launch.App, error) {
	if len(args) > 0 {
		return nil, fmt.Errorf("unexpected argument %q: the run file names the commands", args[0])
	}
	apps, ignored, err := launch.ReadRunFile(path)
	for _, at := range ignored {
		fmt.Fprintf(command.ErrOrStderr(), "tribus: %s: a run file has no such field, so it is ignored\n", printable(at.String()))
	}
	command.Flags().Visit(func(flag *pflag.Flag) {
		switch {
		case slices.Contains(everyAppFlags, flag.Name):
			for _, app := range apps {
				err = errors.Join(err, app.Flags.Set(flag.Name, flag.Value.String()))
			}
		case flag.Name != "run-file":
			err = errors.Join(err, fmt.Errorf("--%s cannot go with a run file; only these can: --%s", flag.Name, strings.Join(everyAppFlags, ", --")))
		}
	})
	return apps, err
}

func runApps(apps []*launch.App, options launch.Options) error {
	// Dying of a closed terminal or pipe would leave the apps running.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	force, forceNow := context.WithCancel(context.Background())
	defer forceNow()
	stop, stopNow := context.WithCancel(force)
	defer stopNow()
	done := make(chan error)
	go func() { done <- launch.Run(stop, force, apps, options) }()
	for stopped := (time.Time{}); ; {
		select {
		case err := <-done:
			return err
		case <-signals:
			if stopped.IsZero() {
				stopped = time.Now()
				stopNow()
			} else if time.Since(stopped) > echoWindow {
				forceNow()
			}
		}
	}
}
