package cli

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/server"
)

func nameServerCommand() *cobra.Command {
	settings := config.Default()
	command := &cobra.Command{
		Use:   "nameserver",
		Short: "Run a RocketMQ NameServer alone",
		Long: `Run a RocketMQ NameServer with no broker. "tribus serve" has one built in.

It stores nothing and knows nothing of other NameServers. Brokers, RocketMQ's
or Tribus's, register with each one.`,
		Example: `  tribus nameserver --nameserver-port 9877
  tribus serve --rocketmq-nameservers 127.0.0.1:9877`,
		Args: operands(0, 0),
	}
	command.Flags().SortFlags = false
	all := settings.Flags()
	for _, name := range []string{"host", "insecure", "rocketmq-insecure", "nameserver-port", "log-level", "ports-file"} {
		command.Flags().AddFlag(all.Lookup(name))
	}
	// It means what --insecure does here, and the refusal of an address off loopback names both.
	all.Lookup("rocketmq-insecure").Hidden = true

	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		logger := slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: settings.LogLevel}))
		removePortsFile := func() {}
		err := server.RunNameServer(ctx, settings, logger, func(e server.Endpoint) error {
			fmt.Fprintf(command.OutOrStdout(), "Tribus %s is ready.\n  %s  %s\n", version(), e.Title, e.Address)
			remove, err := keepPortsFile(settings.PortsFile, map[string]string{e.Name: e.Address.String()})
			if err == nil {
				removePortsFile = remove
			}
			return err
		})
		removePortsFile()
		return err
	}
	return command
}
