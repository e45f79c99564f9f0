package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"text/tabwriter"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/server"
)

func printAddresses(w io.Writer, settings *config.Config, s *server.Server) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if node := settings.Cluster.Node; node != "" {
		fmt.Fprintf(table, "Tribus %s is running as node %s. \"tribus cluster status\" shows whether the cluster is ready.\n", version(), node)
	} else {
		fmt.Fprintf(table, "Tribus %s is ready.\n", version())
	}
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
