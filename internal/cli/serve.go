package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/server"
)

func serveCommand() *cobra.Command {
	settings := config.Default()
	settings.App.ReadEnv(os.Getenv)
	settings.Cluster.ReadEnv(os.Getenv)
	flags := settings.Flags()

	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the broker",
		Long: `Run the broker, with a door each for NATS, RocketMQ, Dapr and the admin API.

A port of 0 picks a free one. Ctrl-C or SIGTERM finishes the work in hand and
exits. SIGUSR2 first moves NATS clients away (lame duck mode). SIGHUP reads
the --config file and the Dapr resources again.`,
		Example: `  tribus serve
  tribus serve --data ./data --doors nats,admin --nats-port 4333
  tribus serve --app-id shop --app-port 3000 --resources-path ./components
  tribus serve --node a --peers a=10.0.0.1,b=10.0.0.2,c=10.0.0.3 --cluster-secret-file secret
  tribus serve --config tribus.yaml`,
		Args: operands(0, 0),
	}
	command.Flags().SortFlags = false
	file := command.Flags().String("config", "", "YAML `file` whose keys are these flags; the command line wins")
	command.Flags().AddFlagSet(flags)

	command.RunE = func(command *cobra.Command, _ []string) error {
		if command.Flags().Changed("config") {
			if err := config.ApplyFile(flags, *file); err != nil {
				return err
			}
		}
		return serve(settings.Effective(), flags, *file, command.OutOrStdout(), command.ErrOrStderr())
	}
	return command
}

func serve(settings *config.Config, flags *pflag.FlagSet, file string, stdout, stderr io.Writer) error {
	// Caught from the outset, so that a signal during recovery still exits 0.
	stop, lameDuck, reload := make(chan os.Signal, 2), make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	notifyLameDuck(lameDuck)
	notifyReload(reload)

	level := new(slog.LevelVar)
	level.Set(settings.LogLevel)
	logger := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	running, ended := context.WithCancel(context.Background())
	defer ended()
	s, wanted, err := startServer(running, settings, logger)
	if s == nil {
		return err
	}
	withdraw := announce(s, settings.DataDir, logger)
	printAddresses(stdout, settings, s)
	removePortsFile, err := keepPortsFile(settings.PortsFile, addressesOf(s))
	if err != nil {
		return errors.Join(err, s.Shutdown(context.Background()))
	}
	defer removePortsFile()

	// Whoever asks for a reload gets the outcome, whatever the log level.
	r := reloader{file: file, running: flags, server: s, level: level, logger: slog.New(slog.NewTextHandler(stderr, nil))}
	var deserted <-chan time.Time
	if settings.OnDemand {
		deserted = s.Deserted()
	}
	var dismissed <-chan struct{} // Only an app's own sidecar obeys /v1.0/shutdown.
	if settings.App.ID != "" {
		dismissed = s.Sidecar().Door.ShutdownRequested()
	}
serving:
	for {
		select {
		case <-reload:
			r.reload()
		case <-wanted:
			break serving
		case <-deserted:
			break serving
		case <-dismissed:
			break serving
		case <-stop:
			break serving
		case <-s.Failed():
			break serving
		case <-lameDuck:
			untilSignal(stop, s.LameDuck)
			break serving
		}
	}
	withdraw()
	untilSignal(stop, func(ctx context.Context) { err = s.Shutdown(ctx) })
	return err
}

// addressesOf returns where the server listens, by the endpoint's name.
func addressesOf(s *server.Server) map[string]string {
	addresses := make(map[string]string)
	for _, e := range s.Endpoints() {
		if e.Address.IsValid() {
			addresses[e.Name] = e.Address.String()
		}
	}
	return addresses
}
