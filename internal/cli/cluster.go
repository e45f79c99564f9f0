package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/cluster"
	"example.com/tribus/internal/cluster/peer"
)

func clusterCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "cluster",
		Short: "Look at a cluster, and change its nodes",
		Long:  "Look at a cluster, and change its nodes. Any node's admin port will do.",
		// Cobra checks the arguments only of a command that runs.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(clusterStatusCommand(), clusterAddCommand(), clusterRemoveCommand(), clusterDrainCommand())
	return command
}

func clusterAddCommand() *cobra.Command {
	return changeCommand(&cobra.Command{
		Use:   "add NAME=HOST[:PORT]",
		Short: "Add a node",
		Long: `Add a node, and wait until it has copied the data and votes.

Start the node before or after this, with an empty data folder and with --peers
that list it and the present nodes. Until it has caught up it counts towards no
majority, so a mistake here costs nothing: undo it with "tribus cluster remove".`,
		Example: "  tribus cluster add d=10.0.0.4:6222",
	}, func(ctx context.Context, client *admin.Client, operand string) (change, error) {
		name, address, found := strings.Cut(operand, "=")
		if !found {
			return change{}, fmt.Errorf("%q is not written as NAME=HOST:PORT", operand)
		}
		if err := peer.CheckName(name); err != nil {
			return change{}, err
		}
		status, err := client.AddNode(ctx, name, address)
		return change{status, "Node " + name + " has joined.", func(s *admin.ClusterStatus) string { return untilJoined(s, name) }}, err
	})
}

func clusterRemoveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "remove NAME",
		Short: "Remove a node for good",
		Long: `Remove a node for good, whether or not it is running. If it is, it then exits.

A node that has only lost its disk needs no removal: start it again.`,
	}
	confirmed := command.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	return changeCommand(command, func(ctx context.Context, client *admin.Client, name string) (change, error) {
		status, err := client.Cluster(ctx)
		if err == nil {
			err = status.CheckRemoval(name)
		}
		if err == nil && !*confirmed {
			err = confirmRemoval(command, status, name)
		}
		if err == nil {
			status, err = client.RemoveNode(ctx, name)
		}
		return change{status, "Node " + name + " is removed.", func(s *admin.ClusterStatus) string {
			if s.Find(name) != nil {
				return "node " + name + " is still a member"
			}
			return ""
		}}, err
	})
}

func confirmRemoval(command *cobra.Command, status *admin.ClusterStatus, name string) error {
	left := 0
	for _, node := range status.Nodes {
		if node.Name != name && node.State != cluster.Invited && node.State != cluster.Leaving {
			left++
		}
	}
	command.PrintErrf("Removing node %s leaves %d, of which %d must be up. Its data folder cannot be used again.\n", name, left, left/2+1)
	command.PrintErrf("Type %s to go on: ", name)
	lines := bufio.NewScanner(command.InOrStdin())
	if !lines.Scan() {
		command.PrintErrln()
	}
	if strings.TrimSpace(lines.Text()) != name {
		return errors.New("nothing was removed: confirm with the node's name, or with --yes")
	}
	return nil
}

func clusterDrainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "drain NAME",
		Short: "Move all leadership off a node, and keep it off",
		Long: `Move all leadership off a node, and keep it off until --undo, across restarts.

The node still keeps its copy, votes and serves clients.`,
	}
	undo := command.Flags().Bool("undo", false, "let the node lead again")
	return changeCommand(command, func(ctx context.Context, client *admin.Client, name string) (change, error) {
		if err := peer.CheckName(name); err != nil {
			return change{}, err
		}
		status, err := client.DrainNode(ctx, name, !*undo)
		if *undo {
			return change{status, "Node " + name + " may lead again.", func(*admin.ClusterStatus) string { return "" }}, err
		}
		return change{status, "Node " + name + " is drained.", func(s *admin.ClusterStatus) string { return untilDrained(s, name) }}, err
	})
}

// A change has been accepted by the cluster, which carries it out by itself.
type change struct {
	status  *admin.ClusterStatus
	done    string
	pending condition
}

// changeCommand makes command begin a change, and wait until it is complete.
func changeCommand(command *cobra.Command, begin func(ctx context.Context, client *admin.Client, operand string) (change, error)) *cobra.Command {
	command.Args = operands(1, 1)
	noWait := command.Flags().Bool("no-wait", false, "return once the change is accepted")
	timeout := timeoutFlag(command)
	asJSON := command.Flags().Bool("json", false, "print the cluster's status afterwards as JSON")
	return withClient(command, func(client *admin.Client, args []string) error {
		c, err := begin(command.Context(), client, args[0])
		if err != nil {
			return err
		}
		if pending := c.pending(c.status); pending != "" && *noWait {
			c.done = "The change is accepted, and " + pending + "."
		} else if c.status, err = awaitCluster(command, client, *timeout, c.pending); err != nil {
			return fmt.Errorf("%w\nThe change is accepted, and carries on without this command", err)
		}
		if *asJSON {
			return printJSON(command.OutOrStdout(), c.status)
		}
		_, err = fmt.Fprintln(command.OutOrStdout(), printable(c.done))
		return err
	})
}

func timeoutFlag(command *cobra.Command) *time.Duration {
	return command.Flags().Duration("timeout", 0, "give up waiting after this `time` (default: never)")
}
