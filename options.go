package tribus

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"example.com/tribus/internal/config"
)

// An Option changes how a broker starts.
type Option func(*settings)

type settings struct {
	noPorts bool
	flags   []string
	logger  *slog.Logger
}

// NoPorts opens no socket. Clients in the process connect through [Broker.Binder],
// [Broker.Dial] or [Broker.InProcessConn], so the broker can run in the fake time of
// testing/synctest. The RocketMQ door stays closed, since its clients need addresses.
func NoPorts() Option { return func(s *settings) { s.noPorts = true } }

// Flags applies flags of "tribus serve", such as "--nats-port=4222" or "--doors=nats".
func Flags(flags ...string) Option {
	return func(s *settings) { s.flags = append(s.flags, flags...) }
}

// Logger replaces [slog.Default], or a test's log.
func Logger(logger *slog.Logger) Option { return func(s *settings) { s.logger = logger } }

// commandFlags are for a broker that has a process to itself.
var commandFlags = map[string]string{
	"data":        "Start is given the data folder",
	"log-level":   "use tribus.Logger",
	"ports-file":  "use Broker.Addr",
	"on-demand":   "use Broker.Close",
	"port-offset": "its ports are free ones, unless a flag sets them",
}

func needsPort(flag string) bool {
	return flag == "peers" || strings.HasSuffix(flag, "-port") && flag != "app-port"
}

func (s *settings) config(dir string) (*config.Config, error) {
	if dir == "" {
		return nil, errors.New("the broker needs a data folder")
	}
	c := config.Default()
	c.DataDir = dir
	for _, port := range []*config.Port{&c.NATSPort, &c.NameServerPort, &c.RocketMQPort, &c.RocketMQGRPCPort, &c.DaprHTTPPort, &c.DaprGRPCPort, &c.AdminPort} {
		port.Number = 0
	}
	if s.noPorts {
		c.Doors = slices.DeleteFunc(c.Doors, func(d config.Door) bool { return d == config.RocketMQ })
	}

	flags := c.Flags()
	flags.Usage = func() {}
	err := flags.ParseAll(s.flags, func(flag *pflag.Flag, value string) error {
		if instead := commandFlags[flag.Name]; instead != "" {
			return fmt.Errorf("--%s is not for an embedded broker: %s", flag.Name, instead)
		}
		if s.noPorts && needsPort(flag.Name) {
			return fmt.Errorf("--%s contradicts NoPorts", flag.Name)
		}
		return flags.Set(flag.Name, value)
	})
	switch {
	case err != nil:
		return nil, err
	case flags.NArg() > 0:
		return nil, fmt.Errorf("%q is not a flag", flags.Arg(0))
	case s.noPorts && c.Opens(config.RocketMQ):
		return nil, errors.New("the rocketmq door needs ports, which NoPorts rules out")
	}
	return c, nil
}
