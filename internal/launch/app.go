// Package launch runs apps with a sidecar each, as "dapr run" does.
//
// The sidecars are in this process. Each app is a process group of its own, so a
// terminal's Ctrl-C reaches only the launcher, which then stops things in order:
// deliveries, the app, and last the API through which the app may still publish.
package launch

import (
	"cmp"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"example.com/tribus/internal/config"
	"example.com/tribus/internal/sidecar"
)

// An App is one program and the settings of its sidecar.
type App struct {
	Sidecar *config.Sidecar
	// Flags set Sidecar.
	Flags *pflag.FlagSet
	// Command is empty for a sidecar whose app is started by other means.
	Command []string
	// Dir is the working directory of both.
	Dir string
	// Env is added to the environment of both.
	Env map[string]string
	// RuntimePath holds Dapr's .dapr folder, if the home folder does not.
	RuntimePath string

	appLog, sidecarLog destination
}

// NewApp returns an app whose sidecar takes free ports, and logs only trouble.
func NewApp() *App {
	settings := config.DefaultSidecar()
	settings.HTTPPort, settings.GRPCPort, settings.LogLevel = config.Port{}, config.Port{}, slog.LevelWarn
	return &App{Sidecar: settings, Flags: settings.Flags(), appLog: toConsole, sidecarLog: toConsole}
}

func (a *App) id() string { return a.Sidecar.App.ID }

func (a *App) lookupEnv(name string) (string, bool) {
	if value, ok := a.Env[name]; ok {
		return value, true
	}
	return os.LookupEnv(name)
}

func (a *App) getenv(name string) string {
	value, _ := a.lookupEnv(name)
	return value
}

// idFor names an app after its folder. Dapr makes up a name, which would be a new
// consumer group at each start.
func idFor(dir string) string {
	return strings.NewReplacer(".", "-", " ", "-").Replace(filepath.Base(dir))
}

// complete fills in what comes from the environment and from Dapr's own folder.
func (a *App) complete() error {
	settings := &a.Sidecar.App
	settings.ID = cmp.Or(settings.ID, idFor(a.Dir))
	settings.ReadEnv(a.getenv)
	home, _ := os.UserHomeDir() // With no home there are no defaults.
	if root := cmp.Or(a.RuntimePath, a.getenv("DAPR_RUNTIME_PATH"), home); root != "" {
		if len(settings.ResourcePaths) == 0 {
			settings.ResourcePaths = existing(filepath.Join(root, ".dapr", "components"))
		}
		if len(settings.ConfigFiles) == 0 {
			settings.ConfigFiles = existing(filepath.Join(root, ".dapr", "config.yaml"))
		}
	}
	return config.ApplyEnv(a.Flags, a.getenv)
}

// existing returns a list of path, or none if nothing is there.
func existing(path string) []string {
	if _, err := os.Stat(path); os.IsNotExist(err) {
		return nil
	}
	return []string{path}
}

// environ returns the app's environment. Later entries win.
func (a *App) environ(s *sidecar.Standalone) []string {
	// An SDK prefers these to the ports, and would talk to some other sidecar.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "DAPR_HTTP_ENDPOINT=") || strings.HasPrefix(entry, "DAPR_GRPC_ENDPOINT=")
	})
	settings := a.Sidecar.App
	env = append(env, "APP_ID="+settings.ID, "APP_PROTOCOL="+strings.ToLower(settings.Protocol), "APP_CHANNEL_ADDRESS="+settings.Host)
	if settings.Port.Number != 0 {
		env = append(env, "APP_PORT="+settings.Port.String())
	}
	if a.Sidecar.SocketDir == "" {
		env = append(env, "DAPR_HTTP_PORT="+portOf(s, sidecar.HTTP), "DAPR_GRPC_PORT="+portOf(s, sidecar.GRPC))
	}
	for name, value := range a.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// portOf returns where an API listens: a port, or the path of a socket.
func portOf(s *sidecar.Standalone, api *sidecar.API) string {
	address := s.Listeners[slices.IndexFunc(s.Listeners, func(ln sidecar.Listener) bool { return ln.API == api })].Addr()
	if tcp, ok := address.(*net.TCPAddr); ok {
		return strconv.Itoa(tcp.Port)
	}
	return address.String()
}
