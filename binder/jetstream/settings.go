package jetstream

import (
	"cmp"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"

	"example.com/tribus/binder/metadata"
)

// settings are what a component's metadata says.
type settings struct {
	url               string
	connect           []nats.Option
	domain, apiPrefix string
	stream            string
	parallel          bool
	// consumer has only the fields that were given.
	consumer js.ConsumerConfig
}

var deliverPolicies = map[string]js.DeliverPolicy{
	"all": js.DeliverAllPolicy, "last": js.DeliverLastPolicy, "new": js.DeliverNewPolicy,
	"sequence": js.DeliverByStartSequencePolicy, "time": js.DeliverByStartTimePolicy,
}

func parseSettings(values map[string]string) (*settings, error) {
	r := metadata.NewReader(values)
	s := &settings{
		url: r.Required("natsURL"), connect: readConnectOptions(r), domain: r.Text("domain"), apiPrefix: r.Text("apiPrefix"),
		stream: r.Text("streamName"), parallel: r.Choice("concurrency", "single", "parallel") == "parallel", consumer: readConsumerConfig(r),
	}
	return s, r.Err()
}

func readConnectOptions(r *metadata.Reader) []nats.Option {
	options := []nats.Option{nats.Name(cmp.Or(r.Text("name"), "dapr.io - pubsub.jetstream"))}
	// Dapr's component has no such keys, and so can trust only the system's authorities.
	if config := r.TLS("caCert", "clientCert", "clientKey"); config.RootCAs != nil || config.Certificates != nil {
		options = append(options, nats.Secure(config))
	}
	if certFile, keyFile := r.Pair("tls_client_cert", "tls_client_key"); certFile != "" {
		options = append(options, nats.ClientCert(certFile, keyFile))
	}
	if jwt, seed := r.Pair("jwt", "seedKey"); jwt != "" {
		options = append(options, nats.UserJWTAndSeed(jwt, seed))
	} else if token := r.Text("token"); token != "" {
		options = append(options, nats.Token(token))
	}
	return options
}

func readConsumerConfig(r *metadata.Reader) js.ConsumerConfig {
	count := func(key string) int { return r.IntBetween(key, 0, 0, math.MaxInt) }
	c := js.ConsumerConfig{
		Durable: r.Text("durableName"), DeliverGroup: r.Text("queueGroupName"), OptStartSeq: uint64(count("startSequence")),
		DeliverPolicy: deliverPolicies[r.Choice("deliverPolicy", "all", "last", "new", "sequence", "time")],
		AckWait:       r.Duration("ackWait", 0, time.Second),
		MaxDeliver:    r.Int("maxDeliver", 0), MaxAckPending: r.Int("maxAckPending", 0),
		Replicas: r.Int("replicas", 0), MemoryStorage: r.Bool("memoryStorage", false), RateLimit: uint64(count("rateLimit")),
		FlowControl: r.Bool("flowControl", false), IdleHeartbeat: r.Duration("heartbeat", 0, time.Second),
	}
	for _, text := range r.List("backOff") {
		delay, err := metadata.ParseDuration(text, time.Second)
		if err != nil {
			r.Failf("backOff has %.100q, which is not a duration", text)
		}
		c.BackOff = append(c.BackOff, delay)
	}
	if r.Text("startTime") != "" {
		c.OptStartTime = new(time.Unix(int64(count("startTime")), 0))
	}
	if policy := r.Text("ackPolicy"); policy == "all" || policy == "none" {
		r.Unsupported("ackPolicy "+policy, "would acknowledge messages that no handler has finished; use explicit")
	}
	if c.RateLimit != 0 && c.Durable == "" {
		r.Unsupported("rateLimit", "needs durableName")
	}
	return c
}
