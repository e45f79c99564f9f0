package config

import (
	"errors"
	"strconv"

	"github.com/spf13/pflag"
)

// addSTANFlags declares the settings of NATS Streaming, under nats-streaming-server's names.
func (c *Config) addSTANFlags(flags *pflag.FlagSet) {
	limits := &c.STAN.Limits
	flags.StringVar(&c.STAN.ClusterID, "stan-cluster-id", c.STAN.ClusterID, "cluster `id` that NATS Streaming clients ask for")
	flags.Var(optionalValue[uint64]{&limits.MaxMessages, "count", parseCountLimit}, "stan-max-msgs",
		"most messages that a NATS Streaming channel keeps; a `count` of 0 is no limit (default 1000000)")
	flags.Var(optionalValue[uint64]{&limits.MaxBytes, "size", parseSizeLimit}, "stan-max-bytes",
		"most bytes that it keeps; a `size` of 0 is no limit (default 1000000KiB)")
	flags.DurationVar(&limits.MaxAge, "stan-max-age", limits.MaxAge, "how long it keeps a message; 0 for no limit")
}

func parseCountLimit(text string) (uint64, error) {
	count, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, errors.New("a count is a whole number, or 0 for no limit")
	}
	return count, nil
}

func parseSizeLimit(text string) (uint64, error) {
	if text == "0" {
		return 0, nil
	}
	var size sizeValue
	err := size.Set(text)
	return uint64(size), err
}
