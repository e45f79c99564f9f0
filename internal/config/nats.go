package config

import (
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/pflag"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats"
	"example.com/tribus/internal/door/nats/websocket"
)

// addNATSFlags declares the NATS door's settings, under nats-server's names.
func (c *Config) addNATSFlags(flags *pflag.FlagSet) {
	o := &c.NATS
	flags.Var(&c.NATSWebSocketPort, "nats-websocket-port", "port for NATS over WebSocket; there is none unless this is set")
	flags.Var((*originsValue)(&o.WebSocket.Origins), "nats-websocket-origins", "web pages that may connect to it, as a comma-separated `list` of origins")
	flags.BoolVar(&o.WebSocket.Compression, "nats-websocket-compression", o.WebSocket.Compression, "offer WebSocket clients compression")

	flags.StringVar(&o.ServerName, "nats-server-name", o.ServerName, "`name` that NATS clients and monitoring see (default: a random id)")
	flags.Var(advertiseValue{o}, "nats-client-advertise", "`host[:port]` to tell NATS clients they have reached")
	flags.StringVar(&o.ClusterName, "nats-cluster-name", o.ClusterName, "`name` of the cluster that NATS clients and monitoring see (default: tribus)")
	flags.BoolVar(&o.NoAdvertise, "nats-no-advertise", o.NoAdvertise, "do not tell NATS clients the addresses of the nodes")
	flags.BoolVar(&o.NoHeaders, "nats-no-header-support", o.NoHeaders, "offer NATS clients no message headers, which JetStream clients need")
	flags.Var((*sizeValue)(&o.MaxPayloadBytes), "nats-max-payload", "largest NATS message, headers included")
	flags.Var((*sizeValue)(&o.MaxPendingBytes), "nats-max-pending", "most output that a NATS client may leave unread")
	flags.Var((*sizeValue)(&o.MaxControlLineBytes), "nats-max-control-line", "longest NATS protocol line")
	flags.IntVar(&o.MaxConnections, "nats-max-connections", o.MaxConnections, "most NATS connections at once")
	flags.IntVar(&o.MaxSubscriptions, "nats-max-subscriptions", o.MaxSubscriptions, "most subscriptions of one NATS connection; 0 for no limit")
	flags.DurationVar(&o.PingInterval, "nats-ping-interval", o.PingInterval, "how often to ping a silent NATS client")
	flags.IntVar(&o.MaxPingsOut, "nats-ping-max", o.MaxPingsOut, "most pings that it may leave unanswered")
	flags.DurationVar(&o.WriteDeadline, "nats-write-deadline", o.WriteDeadline, "how long a write to a NATS client may block")
	flags.DurationVar(&o.LameDuckDuration, "nats-lame-duck-duration", o.LameDuckDuration, "time within which lame duck mode closes the last client")
	flags.DurationVar(&o.LameDuckGrace, "nats-lame-duck-grace-period", o.LameDuckGrace, "time before it closes the first")
}

func (c *Config) validateNATS() error {
	o := &c.NATS
	for _, setting := range []struct {
		flag  string
		value int64
	}{
		{"max-connections", int64(o.MaxConnections)}, {"ping-max", int64(o.MaxPingsOut)},
		{"ping-interval", int64(o.PingInterval)}, {"write-deadline", int64(o.WriteDeadline)},
		{"lame-duck-grace-period", int64(o.LameDuckGrace)},
	} {
		if setting.value <= 0 {
			return fmt.Errorf("--nats-%s must be more than 0", setting.flag)
		}
	}
	switch {
	case o.MaxSubscriptions < 0:
		return errors.New("--nats-max-subscriptions cannot be negative; 0 means no limit")
	case o.MaxPayloadBytes > broker.MaxMessageBytes:
		return fmt.Errorf("--nats-max-payload can be at most %s", new(sizeValue(broker.MaxMessageBytes)))
	case o.MaxPayloadBytes > o.MaxPendingBytes:
		return errors.New("--nats-max-payload is more than --nats-max-pending, so one message could close its subscriber")
	case o.LameDuckGrace >= o.LameDuckDuration:
		return errors.New("--nats-lame-duck-grace-period must be less than --nats-lame-duck-duration, which includes it")
	case strings.ContainsFunc(o.ServerName, isBlankOrControl):
		return errors.New("--nats-server-name cannot hold a space or a control character")
	case strings.ContainsFunc(o.ClusterName, isBlankOrControl):
		return errors.New("--nats-cluster-name cannot hold a space or a control character")
	case c.NATSWebSocketPort.Chosen && !c.Opens(NATS):
		return errors.New("--nats-websocket-port needs the nats door, which --doors leaves out")
	case !c.NATSWebSocketPort.Chosen && (len(o.WebSocket.Origins) > 0 || o.WebSocket.Compression):
		return errors.New("--nats-websocket-origins and --nats-websocket-compression need --nats-websocket-port")
	}
	return nil
}

func isBlankOrControl(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

// A sizeValue is a number of bytes. As in nats-server, MB means MiB.
type sizeValue int

var sizeUnits = []struct {
	letter string
	bytes  int
}{{"G", 1 << 30}, {"M", 1 << 20}, {"K", 1 << 10}}

func (s *sizeValue) Set(text string) error {
	digits, scale := strings.ToUpper(text), 1
	for _, unit := range sizeUnits {
		if number, suffix, _ := strings.Cut(digits, unit.letter); suffix == "B" || suffix == "IB" {
			digits, scale = strings.TrimSpace(number), unit.bytes
			break
		}
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n <= 0 || n > math.MaxInt/2/scale {
		return errors.New("a size is a whole number above 0, of bytes or followed by KiB, MiB or GiB")
	}
	*s = sizeValue(n * scale)
	return nil
}

func (s *sizeValue) String() string {
	for _, unit := range sizeUnits {
		if n := int(*s); n > 0 && n%unit.bytes == 0 {
			return fmt.Sprintf("%d%siB", n/unit.bytes, unit.letter)
		}
	}
	return strconv.Itoa(int(*s))
}

func (*sizeValue) Type() string { return "size" }

type originsValue []string

func (o *originsValue) Set(text string) error {
	for _, item := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		origin, err := websocket.ParseOrigin(item)
		if err != nil {
			return err
		}
		*o = append(*o, origin)
	}
	return nil
}

func (o *originsValue) String() string { return strings.Join(*o, ",") }
func (*originsValue) Type() string     { return "list" }

type advertiseValue struct{ options *nats.Options }

func (a advertiseValue) Set(text string) error {
	var port Port
	host, portText, err := net.SplitHostPort(text)
	if err != nil {
		host = strings.Trim(text, "[]")
	} else if err := port.Set(portText); err != nil {
		return err
	}
	if host == "" || strings.Contains(host, "/") || strings.ContainsFunc(host, isBlankOrControl) {
		return errors.New("expected HOST or HOST:PORT")
	}
	a.options.AdvertiseHost, a.options.AdvertisePort = host, int(port.Number)
	return nil
}

func (a advertiseValue) String() string {
	if a.options.AdvertisePort == 0 {
		return a.options.AdvertiseHost
	}
	return net.JoinHostPort(a.options.AdvertiseHost, strconv.Itoa(a.options.AdvertisePort))
}

func (advertiseValue) Type() string { return "address" }
