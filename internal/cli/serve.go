package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/localbroker"
	"example.com/tribus/internal/server"
	"example.com/tribus/internal/store/disk"
)

func serveCommand() *cobra.Command {
	settings := config.Default()
	settings.App.ReadEnv(os.Getenv)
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
		return serve(settings, flags, *file, command.OutOrStdout(), command.ErrOrStderr())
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
	if settings.PortsFile != "" {
		if err := writePortsFile(settings.PortsFile, addressesOf(s)); err != nil {
			return errors.Join(fmt.Errorf("--ports-file: %w", err), s.Shutdown(context.Background()))
		}
		defer os.Remove(settings.PortsFile) //nolint:errcheck // A script may have removed it already.
	}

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

// startServer also returns, for a broker that sidecars started, a channel that says
// when to make way for another. If such a one is not needed, all results are nil.
func startServer(running context.Context, settings *config.Config, logger *slog.Logger) (s *server.Server, wanted <-chan struct{}, err error) {
	start := func() (err error) {
		s, err = server.Start(settings, server.Options{Logger: logger, Version: version()})
		return err
	}
	if !settings.OnDemand {
		err = localbroker.Displace(settings.DataDir, start)
	} else if wanted, err = localbroker.StandIn(running, settings.DataDir); err == nil {
		if err = start(); errors.Is(err, disk.ErrLocked) {
			return nil, nil, nil
		}
	}
	return s, wanted, err
}

// announce lets sidecars find the server, until withdraw is called.
func announce(s *server.Server, dir string, logger *slog.Logger) (withdraw func()) {
	admin, err := netip.ParseAddrPort(addressesOf(s)[server.EndpointAdmin])
	if err != nil { // That port is closed.
		return func() {}
	}
	announcement, err := localbroker.Announce(dir, admin)
	if err != nil { // On a full disk the broker must still start, so that space can be freed.
		logger.Warn("sidecars will not find this broker without --broker", "error", err)
		return func() {}
	}
	return func() { announcement.Close() }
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

// untilSignal calls run with a context that the next signal ends, and reports
// whether one did.
func untilSignal(signals <-chan os.Signal, run func(context.Context)) bool {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	done := make(chan struct{})
	go func() {
		defer close(done)
		run(ctx)
	}()
	select {
	case <-signals:
		cancel()
		<-done
		return true
	case <-done:
		return false
	}
}

func printAddresses(w io.Writer, settings *config.Config, s *server.Server) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Tribus %s is ready.\n", version())
	for _, e := range s.Endpoints() {
		if e.WhyClosed != "" {
			fmt.Fprintf(table, "  %s\tCLOSED: %s\n", e.Title, e.WhyClosed)
		} else {
			fmt.Fprintf(table, "  %s\t%s\n", e.Title, e.Address)
		}
	}
	if app := settings.App; app.Port.Number != 0 {
		fmt.Fprintf(table, "  Dapr app\t%s, on port %d\n", printable(app.ID), app.Port.Number)
	}
	if s.Sidecar() != nil && len(settings.App.ResourcePaths) > 0 {
		for _, b := range s.Sidecar().Backings() {
			fmt.Fprintf(table, "  Dapr component\t%s\n", printable(b))
		}
	}
	dir, err := filepath.Abs(settings.DataDir)
	if err != nil {
		dir = settings.DataDir
	}
	fmt.Fprintf(table, "  Data\t%s\n", printable(dir))
	_ = table.Flush() // The server is of use without its banner.
}
