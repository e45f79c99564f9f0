package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/pflag"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/server"
)

// A reloader brings a running server into line with its configuration file.
type reloader struct {
	file    string         // empty if there is none
	running *pflag.FlagSet // the settings in force
	server  *server.Server
	level   *slog.LevelVar
	logger  *slog.Logger
}

func (r *reloader) reload() {
	if sidecar := r.server.Sidecar(); sidecar != nil {
		sidecar.Reload(context.Background())
	}
	if r.file == "" {
		r.logger.Warn("SIGHUP: there is no --config file to reload")
		return
	}
	next, changed, err := config.Reread(r.running, r.file)
	if err != nil {
		r.logger.Error("could not reload the configuration, so nothing has changed", "error", err)
		return
	}
	for _, flag := range changed {
		if !r.apply(flag.Name, next) {
			r.logger.Warn("a changed setting needs a restart", "setting", flag.Name)
			continue
		}
		value := flag.Value.String()
		_ = r.running.Lookup(flag.Name).Value.Set(value) // A flag reads what it prints.
		r.logger.Info("applied a changed setting", "setting", flag.Name, "value", value)
	}
	r.logger.Info("reloaded the configuration", "file", r.file)
}

// apply puts one setting of next in force, if it can change while running.
func (r *reloader) apply(setting string, next *config.Config) bool {
	switch setting {
	case "log-level":
		r.level.Set(next.LogLevel)
	case "nats-max-connections":
		r.server.SetNATSMaxConnections(next.NATS.MaxConnections)
	default:
		return false
	}
	return true
}
