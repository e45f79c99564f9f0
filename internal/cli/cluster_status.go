package cli

import (
	"cmp"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"example.com/tribus/internal/admin"
	"example.com/tribus/internal/cluster"
)

func clusterStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show the nodes, and which of them lead",
		Long: `Show the cluster as one node sees it. The exit status is 1 if that node is not
ready, as when it cannot reach a majority.`,
		Example: `  tribus cluster status --topics
  tribus cluster status --wait --timeout 5m   # between the steps of a rolling restart`,
		Args: operands(0, 0),
	}
	withTopics := command.Flags().Bool("topics", false, "also list each topic, with its leader and replicas")
	wait := command.Flags().Bool("wait", false, "first wait until every node is up and has caught up")
	timeout := timeoutFlag(command)
	asJSON := command.Flags().Bool("json", false, "print JSON")

	return withClient(command, func(client *admin.Client, _ []string) (err error) {
		var report clusterReport
		if *wait {
			report.ClusterStatus, err = awaitCluster(command, client, *timeout, untilHealthy)
		} else {
			report.ClusterStatus, err = client.Cluster(command.Context())
		}
		if err == nil && *withTopics {
			report.Topics, err = client.Topics(command.Context())
		}
		switch {
		case err != nil:
		case *asJSON:
			err = printJSON(command.OutOrStdout(), report)
		default:
			err = report.print(command.OutOrStdout())
		}
		if err == nil && !report.Ready {
			return fmt.Errorf("node %s is not ready: %s", report.Node, report.Problem)
		}
		return err
	})
}

type clusterReport struct {
	*admin.ClusterStatus
	Topics []admin.TopicStatus `json:"topics,omitzero"`
}

func (r clusterReport) print(w io.Writer) error {
	if len(r.Nodes) == 0 {
		return nil // The node is in no cluster yet, and the command's error says why.
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Cluster %s, as node %s sees it\n\n", printable(r.ID), printable(r.Node))
	fmt.Fprintln(table, "NODE\tADDRESS\tSTATE\tLEADS")
	for _, node := range r.Nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\n", printable(node.Name), printable(node.Address), r.stateOf(node), node.Leads)
	}
	if r.Topics != nil {
		fmt.Fprintln(table, "\nTOPIC\tMESSAGES\tLEADER\tREPLICAS\tCURRENT")
	}
	for _, t := range r.Topics {
		fmt.Fprintf(table, "%s\t%d\t%s\t%d\t%d\n", printable(t.Name), t.Messages, printable(cmp.Or(t.Leader, "none")), t.Replicas, t.Current)
	}
	return table.Flush()
}

func (r clusterReport) stateOf(node admin.NodeStatus) string {
	state := string(node.State)
	if node.State == cluster.Draining && node.Leads == 0 {
		state = "drained"
	}
	switch {
	case node.State == cluster.Invited:
	case !node.Reachable:
		state += ", unreachable"
	case node.Current < len(r.Shards) && node.State != cluster.Leaving:
		state += fmt.Sprintf(", caught up on %d of %d shards", node.Current, len(r.Shards))
	}
	return state
}
