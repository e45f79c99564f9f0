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
	flags.Func("stan-max-msgs", "most messages that a NATS Streaming channel keeps; a `count` of 0 is no limit (default 1000000)", func(text string) error {
		count, err := strconv.ParseUint(text, 10, 63)
		if err != nil {
			return errors.New("a count is a whole number, or 0 for no limit")
		}
		limits.MaxMessages = &count
		return nil
	})
	flags.Func("stan-max-bytes", "most bytes that it keeps; a `size` of 0 is no limit (default 1000000KiB)", func(text string) (err error) {
		var size sizeValue
		if text != "0" {
			err = size.Set(text)
		}
		limits.MaxBytes = new(uint64(size))
		return err
	})
	flags.DurationVar(&limits.MaxAge, "stan-max-age", limits.MaxAge, "how long it keeps a message; 0 for no limit")
}
