// Package api is what JetStream's streams and consumers share: requests and responses, errors,
// advisories, names, and how a topic looks as a stream.
package api

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"example.com/tribus/internal/broker"
	"example.com/tribus/internal/door/nats/reply"
	"example.com/tribus/internal/message"
	"example.com/tribus/internal/router"
)

// Prefix begins the subject of every request.
const Prefix = "$JS.API."

// Mux serves requests and publishes advisories. Streams and consumers share one, since account info
// counts the requests of both. Handle and Close are for one goroutine, and the rest for any.
type Mux struct {
	// Domain, if it is set before first use, is named in every advisory.
	Domain string
	// ServerName, set likewise, is named in audits.
	ServerName string

	broker  *broker.Broker
	router  *router.Router
	replies *reply.Gatherer
	stops   []func()
	// clustered is whether other nodes may know better.
	clustered bool

	requests, failures atomic.Uint64
}

// NewMux returns a Mux that serves nothing yet.
func NewMux(b *broker.Broker, r *router.Router, replies *reply.Gatherer) *Mux {
	return &Mux{broker: b, router: r, replies: replies, clustered: b.Cluster() != nil}
}

// Handler answers a request with a value that encodes as a JSON object, whose fields join "type" in
// the response. On an error the value may be nil. It runs as [reply.Pending.Later] describes.
type Handler func(r *Request) (response any, err error)

// Handle serves the subjects that match Prefix+pattern. The responses' type is
// "io.nats.jetstream.api.v1.<kind>_response". In a cluster, h sees all that was committed before the
// request to the stream that the first wildcard names, or to any stream if there is no such one.
func (x *Mux) Handle(pattern, kind string, h Handler) { x.HandleAt(anywhere, pattern, kind, h) }

// HandleAt is Handle for a request that only a leader can answer.
func (x *Mux) HandleAt(venue Venue, pattern, kind string, h Handler) {
	e := &endpoint{Prefix + pattern, kind, venue, h}
	tokens := strings.Split(e.pattern, ".")
	receive := func(p *router.Publisher, m *router.Message) bool {
		r := &Request{Subject: string(m.Subject), Reply: slices.Clone(m.Reply), Body: slices.Clone(m.Body)}
		if r.Args = wildcardTokens(tokens, r.Subject); x.forwardNow(p, e, r, m) {
			return true
		}
		tooOld := RequiresHigherLevel(m.Header)
		x.replies.Of(p).Later(len(m.Subject)+len(m.Body), func(out *router.Publisher) {
			if r.Out = out; tooOld {
				x.respond(r, kind, nil, ErrRequiredLevel)
			} else {
				x.run(e, r)
			}
		})
		return true
	}
	x.Subscribe(e.pattern, receive)
	x.Serve(e.pattern, receive)
}

func (x *Mux) run(e *endpoint, r *Request) {
	var response any
	forwarded, err := x.settle(e, r)
	if forwarded {
		return
	}
	if err == nil {
		response, err = e.handler(r)
	}
	x.respond(r, e.kind, response, err)
}

// Serve adds a service for other nodes, which Close ends.
func (x *Mux) Serve(service string, h router.Handler) {
	x.stops = append(x.stops, x.router.Serve(service, h))
}

// Subscribe adds a plain router handler, which Close ends. It panics if the pattern is not valid.
func (x *Mux) Subscribe(pattern string, h router.Handler) {
	stop, err := x.router.Handle(pattern, h)
	if err != nil {
		panic("jetstream: " + pattern + ": " + err.Error())
	}
	x.stops = append(x.stops, stop)
}

// Close stops taking requests. It may be called again.
func (x *Mux) Close() {
	for _, stop := range x.stops {
		stop()
	}
}

// Counts returns how many requests have been answered, and how many of them with an error.
func (x *Mux) Counts() (requests, failures uint64) { return x.requests.Load(), x.failures.Load() }

func (x *Mux) respond(r *Request, kind string, response any, err error) {
	x.requests.Add(1)
	if err != nil {
		x.failures.Add(1)
	}
	body := Response(kind, response, err)
	if len(r.Reply) > 0 {
		r.Out.Send(&router.Message{Subject: r.Reply, Body: body})
	}
	x.audit(r, body)
	if r.AfterResponse != nil {
		r.Out.Flush()
		r.AfterResponse()
	}
}

// Response encodes a response as [Handler] describes.
func Response(kind string, response any, err error) []byte {
	return joinObjects(Encode(struct {
		Type  string `json:"type"`
		Error *Error `json:"error,omitempty"`
	}{"io.nats.jetstream.api.v1." + kind + "_response", AsError(err)}), response)
}

// joinObjects adds the fields of more, if it has any, to an encoded object that is not empty.
func joinObjects(body []byte, more any) []byte {
	if fields := Encode(more); fields[0] == '{' && len(fields) > len("{}") {
		body[len(body)-1] = ','
		body = append(body, fields[1:]...)
	}
	return body
}

// Encode returns the JSON of one of the server's own values, which cannot fail.
func Encode(v any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		panic("jetstream: " + err.Error())
	}
	return text.Bytes()[:text.Len()-1]
}

func wildcardTokens(pattern []string, subject string) (args []string) {
	for i, token := range strings.SplitN(subject, ".", len(pattern)) {
		if pattern[i] == "*" || pattern[i] == ">" {
			args = append(args, token)
		}
	}
	return args
}

// RequiresHigherLevel reports whether a request's header block asks for more than [Level].
func RequiresHigherLevel(header []byte) bool {
	m := message.Message{Header: header}
	text, _ := m.Get("Nats-Required-Api-Level")
	if len(text) == 0 {
		return false
	}
	level, err := strconv.Atoi(string(text))
	return err != nil || level > Level
}
