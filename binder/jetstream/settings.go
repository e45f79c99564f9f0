package jetstream

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	js "github.com/nats-io/nats.go/jetstream"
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

// A metadataReader ignores the case of keys, and gathers every mistake. Its errors
// quote only values that cannot be secrets.
type metadataReader struct {
	values map[string]string
	errs   []error
}

func (r *metadataReader) text(key string) string { return r.values[strings.ToLower(key)] }

func (r *metadataReader) refuse(format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf(format, args...))
}

// read returns zero for a key that is missing or empty.
func read[T any](r *metadataReader, key, want string, parse func(string) (T, error)) (value T) {
	if text := r.text(key); text != "" {
		var err error
		if value, err = parse(text); err != nil {
			r.refuse("%s is %q, which is not %s", key, text, want)
		}
	}
	return value
}

func (r *metadataReader) integer(key string) int { return read(r, key, "a whole number", strconv.Atoi) }

func (r *metadataReader) count(key string) uint64 {
	return read(r, key, "a count", func(text string) (uint64, error) { return strconv.ParseUint(text, 10, 63) })
}

// flag takes whatever is not plainly true for false, as Dapr does.
func (r *metadataReader) flag(key string) bool {
	switch strings.ToLower(strings.TrimSpace(r.text(key))) {
	case "y", "yes", "true", "t", "on", "1":
		return true
	}
	return false
}

func (r *metadataReader) pair(first, second string) (a, b string) {
	if a, b = r.text(first), r.text(second); (a == "") != (b == "") {
		r.refuse("%s and %s must be given together", first, second)
	}
	return a, b
}

// parseDuration takes a bare number for seconds.
func parseDuration(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if _, notBare := strconv.Atoi(text); notBare == nil {
		d, err = time.ParseDuration(text + "s")
	}
	if d < 0 {
		return 0, strconv.ErrRange
	}
	return d, err
}

func parseDurations(text string) (list []time.Duration, err error) {
	for part := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == ',' || c == ' ' }) {
		d, err := parseDuration(part)
		if err != nil {
			return nil, err
		}
		list = append(list, d)
	}
	return list, nil
}

var deliverPolicies = map[string]js.DeliverPolicy{
	"": js.DeliverAllPolicy, "all": js.DeliverAllPolicy, "last": js.DeliverLastPolicy, "new": js.DeliverNewPolicy,
	"sequence": js.DeliverByStartSequencePolicy, "time": js.DeliverByStartTimePolicy,
}

func parseSettings(metadata map[string]string) (*settings, error) {
	r := &metadataReader{values: make(map[string]string)}
	for key, value := range metadata {
		r.values[strings.ToLower(key)] = value
	}
	s := &settings{
		url: r.text("natsURL"), connect: r.connectOptions(), domain: r.text("domain"), apiPrefix: r.text("apiPrefix"),
		stream: r.text("streamName"), consumer: r.consumerConfig(),
	}
	if s.url == "" {
		r.refuse("natsURL is missing")
	}
	switch mode := r.text("concurrency"); mode {
	case "", "single":
	case "parallel":
		s.parallel = true
	default:
		r.refuse("concurrency is %q, which is not single or parallel", mode)
	}
	return s, errors.Join(r.errs...)
}

func (r *metadataReader) connectOptions() []nats.Option {
	options := []nats.Option{nats.Name(cmp.Or(r.text("name"), "dapr.io - pubsub.jetstream"))}
	if cert, key := r.pair("tls_client_cert", "tls_client_key"); cert != "" {
		options = append(options, nats.ClientCert(cert, key))
	}
	if jwt, seed := r.pair("jwt", "seedKey"); jwt != "" {
		options = append(options, nats.UserJWTAndSeed(jwt, seed))
	} else if token := r.text("token"); token != "" {
		options = append(options, nats.Token(token))
	}
	return options
}

func (r *metadataReader) consumerConfig() js.ConsumerConfig {
	c := js.ConsumerConfig{
		Durable: r.text("durableName"), DeliverGroup: r.text("queueGroupName"), OptStartSeq: r.count("startSequence"),
		AckWait: read(r, "ackWait", "a duration", parseDuration), BackOff: read(r, "backOff", "a list of durations", parseDurations),
		MaxDeliver: r.integer("maxDeliver"), MaxAckPending: r.integer("maxAckPending"),
		Replicas: r.integer("replicas"), MemoryStorage: r.flag("memoryStorage"), RateLimit: r.count("rateLimit"),
		FlowControl: r.flag("flowControl"), IdleHeartbeat: read(r, "heartbeat", "a duration", parseDuration),
	}
	if r.text("startTime") != "" {
		c.OptStartTime = new(time.Unix(int64(r.count("startTime")), 0))
	}
	var known bool
	if c.DeliverPolicy, known = deliverPolicies[r.text("deliverPolicy")]; !known {
		r.refuse("deliverPolicy is %q, which is not all, last, new, sequence or time", r.text("deliverPolicy"))
	}
	if policy := r.text("ackPolicy"); policy == "all" || policy == "none" {
		r.refuse("%w: ackPolicy %s would acknowledge messages that no handler has finished; use explicit", errors.ErrUnsupported, policy)
	}
	if c.RateLimit != 0 && c.Durable == "" {
		r.refuse("%w: rateLimit needs durableName", errors.ErrUnsupported)
	}
	return c
}
