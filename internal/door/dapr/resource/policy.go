package resource

import "time"

// Resiliency holds the policies of each pub/sub component. The zero value has
// none.
type Resiliency struct {
	// Targets are the components that are named under spec.targets.
	Targets map[string]Policies
	// Default is for every other component. It comes from the policies with
	// reserved names, such as DefaultRetryPolicy.
	Default Policies
}

// For returns the policies of a component.
func (r Resiliency) For(component string) Policies {
	if p, ok := r.Targets[component]; ok {
		return p
	}
	return r.Default
}

// Policies are those of one component.
type Policies struct {
	Inbound  Policy // delivery to the app
	Outbound Policy // publishing
}

// Policy says how calls in one direction are made. Each part may be absent.
type Policy struct {
	Timeout time.Duration // of one attempt; 0 for none
	Retry   *Retry
	Breaker *Breaker
}

// Retry is a retry policy.
type Retry struct {
	Exponential bool
	Interval    time.Duration // between constant retries
	MaxInterval time.Duration // between exponential retries
	MaxRetries  int           // after the first attempt; negative for no limit
	// HTTPCodes and GRPCCodes are the status codes that are retried.
	HTTPCodes, GRPCCodes Codes
}

// Codes is a set of status codes. An empty set stands for all of them.
type Codes []CodeRange

// CodeRange is the status codes from First to Last, both included.
type CodeRange struct{ First, Last int }

// Match reports whether code is in the set.
func (c Codes) Match(code int) bool {
	for _, r := range c {
		if r.First <= code && code <= r.Last {
			return true
		}
	}
	return len(c) == 0
}

// Breaker is a circuit breaker policy.
type Breaker struct {
	Name        string
	Trip        string        // CEL over the breaker's counts; never empty
	Timeout     time.Duration // for which it stays open
	Interval    time.Duration // at which counts are cleared; 0 for never
	MaxRequests int           // let through while it is half open
	At          Position      // of Trip
}
