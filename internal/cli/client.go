package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/config"
)

// withClient makes command one that talks to a running server, through run.
func withClient(command *cobra.Command, run func(client *admin.Client, args []string) error) *cobra.Command {
	address := command.Flags().StringP("server", "s", fmt.Sprintf("127.0.0.1:%d", config.DefaultAdminPort), "`address` of the server's admin port")
	command.RunE = func(_ *cobra.Command, args []string) error {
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
