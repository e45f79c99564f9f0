package config

import (
	"strings"
	"testing"
	"time"
)

func TestSTANFlags(t *testing.T) {
	parse := func(args string) (*Config, error) {
		c := Default()
		if err := c.Flags().Parse(strings.Fields(args)); err != nil {
			return nil, err
		}
		return c, c.Validate()
	}
	c, err := parse("--stan-cluster-id prod --stan-max-msgs 0 --stan-max-bytes 2GB --stan-max-age 1h")
	if err != nil {
		t.Fatal(err)
	}
	if l := c.STAN.Limits; c.STAN.ClusterID != "prod" || *l.MaxMessages != 0 || *l.MaxBytes != 2<<30 || l.MaxAge != time.Hour {
		t.Errorf("got %+v", c.STAN)
	}
	for _, args := range []string{"--stan-cluster-id a.b", "--stan-cluster-id=", "--stan-max-msgs -1", "--stan-max-bytes x", "--stan-max-age -1s"} {
		if _, err := parse(args); err == nil {
			t.Errorf("%s was accepted", args)
		}
	}
}
