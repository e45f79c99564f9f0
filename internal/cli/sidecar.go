package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/sidecar"
)

func sidecarCommand() *cobra.Command {
	settings := config.DefaultSidecar()
	settings.App.ReadEnv(os.Getenv)
	flags := settings.Flags()

	command := &cobra.Command{
		Use:   "sidecar",
		Short: "Stand in for daprd beside one app",
		Long: `Serve Dapr's publish and subscribe API to one app, with daprd's flags.

Messages are kept by the Tribus broker that --broker names. Without that flag
the sidecar shares the local broker, and starts it if need be. Flags that
concern only Dapr's other building blocks are accepted and noted in the log.

DAPR_API_TOKEN, APP_API_TOKEN and NAMESPACE mean what they do to daprd.
TRIBUS_BROKER, TRIBUS_DATA and TRIBUS_REPLACE_BROKERS stand in for flags.`,
		Example: `  tribus sidecar --app-id shop --app-port 3000 --resources-path ./components
  tribus sidecar --app-id shop --broker tribus.internal:8222 --replace-brokers`,
		Args: operands(0, 0),
	}
	command.Flags().SortFlags = false
	command.Flags().AddFlagSet(flags)
	var identify bool // The Dapr CLI asks its daprd for both.
	for _, name := range []string{"version", "build-info"} {
		command.Flags().BoolVar(&identify, name, false, "")
		command.Flags().Lookup(name).Hidden = true
	}

	command.RunE = func(command *cobra.Command, _ []string) error {
		if identify {
			_, err := io.WriteString(command.OutOrStdout(), versionLine())
			return err
		}
		if err := config.ApplyEnv(flags, os.Getenv); err != nil {
			return err
		}
		log := command.OutOrStdout() // as daprd has it
		if settings.LogFile != "" {
			file, err := os.OpenFile(settings.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
			if err != nil {
				return fmt.Errorf("--log-file: %w", err)
			}
			defer file.Close()
			log = file
		}
		return runSidecar(settings, sidecar.NewLogger(log, settings, flags))
	}
	return command
}

// sidecarArgs makes a binary whose file is named daprd the sidecar command, and
// lets that command's flags have one dash, as daprd's may.
func sidecarArgs(program string, args []string, flags *pflag.FlagSet) []string {
	if strings.TrimSuffix(strings.ToLower(filepath.Base(program)), ".exe") == "daprd" {
		args = append([]string{"sidecar"}, args...)
	}
	if len(args) == 0 || args[0] != "sidecar" {
		return args
	}
	spelled := make([]string, len(args))
	for i, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if name, ok := strings.CutPrefix(name, "-"); ok && flags.Lookup(name) != nil {
			arg = "-" + arg
		}
		spelled[i] = arg
	}
	return spelled
}

func runSidecar(settings *config.Sidecar, logger *slog.Logger) error {
	stop, reload := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	notifyReload(reload)

	var s *sidecar.Standalone
	var err error
	interrupted := untilSignal(stop, func(ctx context.Context) { s, err = sidecar.Start(ctx, settings, sidecar.Options{Logger: logger}) })
	switch {
	case interrupted && err != nil:
		return nil
	case interrupted:
		return s.Stop(context.Background())
	case err != nil:
		return err
	}

	addresses := make(map[string]string)
	for _, ln := range s.Listeners {
		logger.Info("listening", "api", ln.Name, "address", ln.Addr().String())
		addresses[ln.Name] = cmp.Or(addresses[ln.Name], ln.Addr().String())
	}
	removePortsFile, err := keepPortsFile(settings.PortsFile, addresses)
	if err != nil {
		return errors.Join(err, s.Stop(context.Background()))
	}
	defer removePortsFile()

serving:
	for {
		select {
		case <-reload:
			if untilSignal(stop, s.Reload) {
				break serving
			}
		case <-stop:
			if settings.BlockShutdown > 0 {
				untilSignal(stop, func(ctx context.Context) { s.Door.BlockShutdown(ctx, settings.BlockShutdown) })
			}
			break serving
		case <-s.Door.ShutdownRequested():
			break serving
		case <-s.Failed():
			break serving
		}
	}
	logger.Info("shutting down")
	untilSignal(stop, func(ctx context.Context) { err = s.Stop(ctx) })
	return err
}
