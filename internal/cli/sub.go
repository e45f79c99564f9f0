package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tribus/internal/admin"
)

func subCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "sub TOPIC",
		Short: "Print the messages of a topic, and follow it",
		Long: `Print the stored messages of a topic from the start, then new ones as they come.

TOPIC means what it does to "tribus pub". If there is no such topic yet, wait for
it. Reading consumes nothing and moves no group.

Each message is a line of sequence, subject and body, with its headers below.
Control characters are shown as escapes. Use --json for the exact body.`,
		Example: `  tribus sub orders
  tribus sub orders --new --count 1
  tribus sub orders --json | jq -r .body`,
		Args: operands(1, 1),
	}
	onlyNew := command.Flags().Bool("new", false, "skip the messages that are already stored")
	count := command.Flags().Uint64P("count", "n", 0, "exit after this `number` of messages; 0 never exits")
	asJSON := command.Flags().Bool("json", false, "print each message as a line of JSON")

	return withClient(command, func(client *admin.Client, args []string) error {
		feed, err := client.Follow(command.Context(), args[0], *onlyNew)
		if err != nil {
			return err
		}
		defer feed.Close()
		if feed.TopicExists {
			command.PrintErrf("Following %s\n", printable(args[0]))
		} else {
			command.PrintErrf("Waiting for %s, which does not exist yet\n", printable(args[0]))
		}

		for printed := uint64(0); *count == 0 || printed < *count; printed++ {
			message, err := feed.Next()
			if err != nil {
				return err
			}
			if *asJSON {
				err = printJSON(command.OutOrStdout(), message)
			} else {
				err = printMessage(command.OutOrStdout(), message)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func printMessage(w io.Writer, m *admin.Message) error {
	var text strings.Builder
	fmt.Fprintf(&text, "#%d %s %s\n", m.Sequence, printable(m.Subject), printable(m.Body()))
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		for _, value := range m.Headers[name] {
			fmt.Fprintf(&text, "   %s: %s\n", printable(name), printable(value))
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}
