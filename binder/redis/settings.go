package redis

import (
	"cmp"
	"net"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"example.com/tribus/binder/metadata"
)

const maxQueueDepth = 1 << 16

// settings are what a component's metadata says.
type settings struct {
	client goredis.UniversalOptions
	// An entry that is idle for lease is taken over, at most reclaimEvery later.
	// If either is zero, none is.
	lease, reclaimEvery time.Duration
	queueDepth          int
	maxLength           int
	maxAge              time.Duration
}

func parseSettings(values map[string]string) (*settings, error) {
	r := metadata.NewReader(values)
	s := &settings{
		client:       clientOptions(r),
		lease:        r.Duration("processingTimeout", time.Minute, time.Millisecond),
		reclaimEvery: r.Duration("redeliverInterval", 15*time.Second, time.Millisecond),
		queueDepth:   r.IntBetween("queueDepth", 100, 0, maxQueueDepth),
		maxLength:    r.Int("maxLenApprox", 0),
		maxAge:       r.Duration("streamTTL", 0, time.Millisecond),
	}
	for _, key := range []string{"useEntraID", "useAzureAD"} {
		if r.Bool(key, false) {
			r.Unsupported(key, "needs Azure's SDK; use redisUsername and redisPassword")
		}
	}
	return s, r.Err()
}

func clientOptions(r *metadata.Reader) goredis.UniversalOptions {
	o := goredis.UniversalOptions{
		Addrs: addresses(r), DB: r.Int("redisDB", 0), IsClusterMode: r.Choice("redisType", "node", "cluster") == "cluster",
		Username: r.Text("redisUsername"), Password: r.Text("redisPassword"),
		SentinelUsername: r.Text("sentinelUsername"), SentinelPassword: r.Text("sentinelPassword"),
		MaxRetries:      r.Int("redisMaxRetries", 0),
		MinRetryBackoff: clientDuration(r, "redisMinRetryInterval"), MaxRetryBackoff: clientDuration(r, "redisMaxRetryInterval"),
		DialTimeout: clientDuration(r, "dialTimeout"), ReadTimeout: clientDuration(r, "readTimeout"), WriteTimeout: clientDuration(r, "writeTimeout"),
		PoolSize: r.IntBetween("poolSize", 0, 0, 1<<16), MinIdleConns: r.IntBetween("minIdleConns", 0, 0, 1<<16),
		PoolTimeout: clientDuration(r, "poolTimeout"), ConnMaxLifetime: clientDuration(r, "maxConnAge"), ConnMaxIdleTime: clientDuration(r, "idleTimeout"),

		ContextTimeoutEnabled: true,
		DialerRetries:         1, // A command is retried as a whole.
		// With RESP3 the client would look for pushes, by a system call, before each reply.
		Protocol:                 2,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	switch {
	case r.Bool("failover", false):
		o.MasterName = r.Required("sentinelMasterName")
	case len(o.Addrs) > 1 && !o.IsClusterMode:
		r.Failf("redisHost has several addresses, which needs redisType cluster or failover")
	}
	if r.Bool("enableTLS", false) {
		o.TLSConfig = r.TLS("caCert", "clientCert", "clientKey")
		o.TLSConfig.InsecureSkipVerify = r.Bool("insecureSkipTLSVerify", false)
	}
	return o
}

// clientDuration reads a setting of the client, where zero is its default and -1 is off.
func clientDuration(r *metadata.Reader, key string) time.Duration {
	if r.Text(key) == "-1" {
		return -1
	}
	return r.Duration(key, 0, time.Millisecond)
}

// addresses gives each host its port.
func addresses(r *metadata.Reader) []string {
	if host := r.Required("redisHost"); strings.ContainsAny(host, "@/") {
		r.Failf("redisHost must be HOST:PORT, and not a URL") // It may hold a password.
		return nil
	}
	port := r.IntBetween("redisPort", 0, 0, 65535)
	hosts := r.List("redisHost")
	for i, host := range hosts {
		if _, own, err := net.SplitHostPort(host); err != nil {
			hosts[i] = net.JoinHostPort(host, strconv.Itoa(cmp.Or(port, 6379)))
		} else if port != 0 && own != strconv.Itoa(port) {
			r.Failf("redisHost has the port %s, but redisPort is %d", own, port)
		}
	}
	return hosts
}
