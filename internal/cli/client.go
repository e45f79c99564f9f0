package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/config"
	"example.com/tribus/internal/localbroker"
)

// withClient makes command one that talks to a running server, through run.
func withClient(command *cobra.Command, run func(client *admin.Client, args []string) error) *cobra.Command {
	usual := fmt.Sprintf("127.0.0.1:%d", config.DefaultAdminPort)
	address := command.Flags().StringP("server", "s", "", "`address` of the server's admin port (default: the local broker's, or else "+usual+")")
	command.RunE = func(_ *cobra.Command, args []string) error {
		if !command.Flags().Changed("server") {
			local := localbroker.Find(config.Default().DataDir)
			*address = cmp.Or(local, usual)
		}
		client, err := admin.NewClient(*address)
		if err != nil {
			return fmt.Errorf("--server: %w", err)
		}
		err = run(client, args)
		if errors.Is(err, admin.ErrUnreachable) {
			return fmt.Errorf("%w: start one with \"tribus serve\", or give its admin address with --server", err)
		}
		return err
	}
	return command
}
