package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/tribus/internal/admin"
)

func pubCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "pub TOPIC [BODY]",
		Short: "Store a message in a topic",
		Long: `Store a message, and print its sequence once it is synced to disk.

The message goes to the JetStream stream that captures TOPIC as a subject, or
else to the topic of that name, which is made on first use. Without BODY, all
of standard input is the body.`,
		Example: `  tribus pub orders hello
  tribus pub orders '{"id":7}' -H 'Content-Type: application/json'
  tribus pub images < photo.jpg`,
		Args: operands(1, 2),
	}
	headers := command.Flags().StringArrayP("header", "H", nil, "add a header, written as `'Name: value'`; may be repeated")
	asJSON := command.Flags().Bool("json", false, "print where the message is stored as JSON")

	return withClient(command, func(client *admin.Client, args []string) error {
		body, err := readBody(command, args[1:])
		if err != nil {
			return err
		}
		stored, err := client.Publish(command.Context(), args[0], *headers, body)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(command.OutOrStdout(), stored)
		}
		_, err = fmt.Fprintf(command.OutOrStdout(), "Stored in %s as sequence %d\n", printable(stored.Topic), stored.Sequence)
		return err
	})
}

func readBody(command *cobra.Command, args []string) ([]byte, error) {
	if len(args) > 0 {
		return []byte(args[0]), nil
	}
	stdin := command.InOrStdin()
	if file, ok := stdin.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		command.PrintErrln("Type the message, then end the input (Ctrl-D, or Ctrl-Z on Windows).")
	}
	body, err := io.ReadAll(io.LimitReader(stdin, admin.MaxBodyBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read standard input: %w", err)
	}
	if len(body) > admin.MaxBodyBytes {
		return nil, fmt.Errorf("standard input holds more than %d bytes, the limit for a body", admin.MaxBodyBytes)
	}
	return body, nil
}
