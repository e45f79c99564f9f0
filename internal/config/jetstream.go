package config

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"
)

// JetStream holds the settings of JetStream, which comes through the NATS door.
type JetStream struct {
	Enabled bool
	// Domain is a second name under which clients reach the API, or empty.
	Domain string
	// MaxAckPending bounds that setting of every consumer. 0 is no bound.
	MaxAckPending int
}

func (j *JetStream) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&j.Enabled, "jetstream", j.Enabled, "serve JetStream; with --jetstream=false no topic stores what NATS clients publish")
	flags.StringVar(&j.Domain, "jetstream-domain", j.Domain, "`name` of the JetStream domain, for clients that ask for one")
	flags.IntVar(&j.MaxAckPending, "jetstream-max-ack-pending", j.MaxAckPending, "largest max_ack_pending that a consumer may name; 0 for no limit")
}

func (j *JetStream) validate() error {
	switch {
	case j.MaxAckPending < 0:
		return errors.New("--jetstream-max-ack-pending cannot be negative; 0 means no limit")
	case strings.ContainsAny(j.Domain, ".*>") || strings.ContainsFunc(j.Domain, isBlankOrControl):
		return errors.New("--jetstream-domain must be one token of a subject, without dots, wildcards or spaces")
	case !j.Enabled && (j.Domain != "" || j.MaxAckPending > 0):
		return errors.New("--jetstream-domain and --jetstream-max-ack-pending need JetStream, which --jetstream=false turns off")
	}
	return nil
}
