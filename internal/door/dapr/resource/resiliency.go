package resource

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/tribus/internal/yamlfile"
)

const (
	defaultRetryInterval    = 5 * time.Second
	defaultMaxRetryInterval = time.Minute
	defaultBreakerTimeout   = time.Minute
	defaultTrip             = "consecutiveFailures > 5"
)

var (
	httpCodes = CodeRange{100, 599}
	grpcCodes = CodeRange{0, 16}
)

// namedPolicies are those of all documents, since a target may use another's.
type namedPolicies struct {
	timeouts map[string]time.Duration
	retries  map[string]*Retry
	breakers map[string]*Breaker
}

func (l *loader) readResiliency(documents []document) {
	named := namedPolicies{make(map[string]time.Duration), make(map[string]*Retry), make(map[string]*Breaker)}
	for _, d := range documents {
		policies := d.Field("spec").Field("policies")
		l.noteOthers(d, d.Field("spec"), "policies", "targets")
		for _, m := range policies.Field("timeouts").Members() {
			named.timeouts[m.Name] = duration(m.Node, 0)
		}
		for _, m := range policies.Field("retries").Members() {
			l.noteOthers(d, m.Node, "policy", "duration", "maxInterval", "maxRetries", "matching")
			named.retries[m.Name] = readRetry(m.Node)
		}
		for _, m := range policies.Field("circuitBreakers").Members() {
			named.breakers[m.Name] = readBreaker(m)
		}
	}

	r := &l.set.Resiliency
	r.Default = Policies{Inbound: named.byDefault("Inbound"), Outbound: named.byDefault("Outbound")}
	for _, d := range documents {
		for _, target := range d.Field("spec").Field("targets").Field("components").Members() {
			if r.Targets == nil {
				r.Targets = make(map[string]Policies)
			}
			l.noteOthers(d, target.Node, "inbound", "outbound")
			r.Targets[target.Name] = Policies{
				Inbound:  l.readTarget(d, target.Field("inbound"), named),
				Outbound: l.readTarget(d, target.Field("outbound"), named),
			}
		}
		l.check(d.Err())
	}
}

func (l *loader) readTarget(d document, names yamlfile.Node, named namedPolicies) Policy {
	return Policy{
		Timeout: policyNamed(l, d, names.Field("timeout"), named.timeouts),
		Retry:   policyNamed(l, d, names.Field("retry"), named.retries),
		Breaker: policyNamed(l, d, names.Field("circuitBreaker"), named.breakers),
	}
}

func policyNamed[P any](l *loader, d document, name yamlfile.Node, policies map[string]P) P {
	policy, ok := policies[name.Text()]
	if !ok && name.Text() != "" {
		l.suspect(d, name.At(), fmt.Sprintf("no such policy is named %q, so none applies", name.Text()))
	}
	return policy
}

func (p namedPolicies) byDefault(direction string) Policy {
	return Policy{
		Timeout: defaultPolicy(p.timeouts, direction, "Timeout"),
		Retry:   defaultPolicy(p.retries, direction, "Retry"),
		Breaker: defaultPolicy(p.breakers, direction, "CircuitBreaker"),
	}
}

// defaultPolicy returns the one with the most specific reserved name.
func defaultPolicy[P any](policies map[string]P, direction, kind string) (none P) {
	for _, scope := range []string{"PubsubComponent" + direction, "Component" + direction, "Component", ""} {
		if policy, ok := policies["Default"+scope+kind+"Policy"]; ok {
			return policy
		}
	}
	return none
}

func readRetry(n yamlfile.Node) *Retry {
	matching := n.Field("matching")
	r := &Retry{
		Interval:    duration(n.Field("duration"), defaultRetryInterval),
		MaxInterval: duration(n.Field("maxInterval"), defaultMaxRetryInterval),
		MaxRetries:  n.Field("maxRetries").Int(-1),
		HTTPCodes:   readCodes(matching.Field("httpStatusCodes"), httpCodes),
		GRPCCodes:   readCodes(matching.Field("gRPCStatusCodes"), grpcCodes),
	}
	switch policy := n.Field("policy"); strings.ToLower(policy.Text()) {
	case "", "constant":
	case "exponential":
		r.Exponential = true
	default:
		policy.Fail("%q is neither constant nor exponential", policy.Text())
	}
	return r
}

// readCodes reads a list such as "429,500-599".
func readCodes(n yamlfile.Node, valid CodeRange) Codes {
	var codes Codes
	for part := range strings.SplitSeq(n.Text(), ",") {
		if part = strings.TrimSpace(part); part == "" {
			continue
		}
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(strings.TrimSpace(from))
		last, lastErr := strconv.Atoi(strings.TrimSpace(to))
		if firstErr != nil || lastErr != nil || first < valid.First || last < first || last > valid.Last {
			n.Fail("%q is not a code or a range of codes from %d to %d", part, valid.First, valid.Last)
		}
		codes = append(codes, CodeRange{first, last})
	}
	return codes
}

func readBreaker(m yamlfile.Member) *Breaker {
	trip := m.Field("trip")
	return &Breaker{
		Name:        m.Name,
		Trip:        cmp.Or(strings.TrimSpace(trip.Text()), defaultTrip),
		Timeout:     cmp.Or(duration(m.Field("timeout"), 0), defaultBreakerTimeout),
		Interval:    duration(m.Field("interval"), 0),
		MaxRequests: max(count(m.Field("maxRequests")), 1),
		At:          trip.At(),
	}
}

// duration reads a Go duration, or a bare number of milliseconds.
func duration(n yamlfile.Node, ifAbsent time.Duration) time.Duration {
	text := n.Text()
	if text == "" {
		return ifAbsent
	}
	if _, err := strconv.Atoi(text); err == nil {
		text += "ms"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		n.Fail("%q is not a duration such as 500ms, 5s or 1m30s", n.Text())
	}
	return d
}
