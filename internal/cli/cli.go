// Package cli is the command line of tribus.
package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tribus/internal/launch"
)

// The exit statuses.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// Run runs the command that args name, and returns its exit status. The first of
// args is the program.
func Run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "tribus",
		Short: "One message broker for NATS, RocketMQ and Dapr clients",
		Example: `  tribus serve              # in one terminal
  tribus sub orders         # in a second
  tribus pub orders hello   # in a third`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate(versionLine())
	sidecar := sidecarCommand()
	root.AddCommand(serveCommand(), sidecar, nameServerCommand(), runCommand(), pubCommand(), subCommand(), clusterCommand(), bridgeCommand(), versionCommand())
	root.SetArgs(sidecarArgs(args[0], args[1:], sidecar.Flags()))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Cobra gets this far only with a well-formed command line.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }

	command, err := root.ExecuteC()
	switch {
	case err == nil:
		return exitOK
	case started:
		// The text may have come from a server.
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintf(stderr, "tribus: %s\n", printable(line))
		}
		if app, ok := errors.AsType[*launch.ExitError](err); ok {
			return max(app.State.ExitCode(), exitFailure)
		}
		return exitFailure
	default:
		fmt.Fprintf(stderr, "tribus: %v\nRun %q for usage.\n", err, command.CommandPath()+" --help")
		return exitUsage
	}
}

// operands checks that a command has from least to most arguments.
func operands(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("too few arguments: %s", command.UseLine())
		case len(args) > most:
			return fmt.Errorf("unexpected argument %q: %s", args[most], command.UseLine())
		}
		return nil
	}
}
