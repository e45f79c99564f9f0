package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/google/uuid"
	"github.com/valyala/fasthttp"

	"example.com/tribus/binder"
	"example.com/tribus/internal/door/dapr/envelope"
	"example.com/tribus/internal/door/dapr/policy"
	"example.com/tribus/internal/door/dapr/resource"
)

// maxPooledBytes keeps a rare large message from pinning a call's buffers.
const maxPooledBytes = 256 << 10

// An httpClient is the Client of an HTTP app.
type httpClient struct {
	transport
	token string
}

// A transport is one version of HTTP.
type transport interface {
	// do sends the request and waits, without limit, for the answer or for ctx.
	do(ctx context.Context, c *call) error
	Connect(ctx context.Context) error
	Close()
}

// A call is one request to the app, and its answer. The target and headers are
// already fit to be sent.
type call struct {
	method, target string
	headers        []binder.Header
	body           []byte
	buf            []byte // for a body that is built here
	response       fasthttp.Response
}

var callPool = sync.Pool{New: func() any { return new(call) }}

func newCall(method, route, token string) *call {
	c := callPool.Get().(*call)
	c.method, c.target = method, target(route)
	if token != "" {
		c.addHeader(TokenHeader, token)
	}
	return c
}

// target returns a route as it goes in a request.
func target(route string) string {
	if !strings.HasPrefix(route, "/") {
		route = "/" + route
	}
	if name, query, ok := strings.Cut(route, "?"); ok {
		route = path.Clean(name) + "?" + query
	} else {
		route = path.Clean(name)
	}
	return escape(route, func(c byte) bool { return c <= ' ' || c >= 0x7f || c == '#' })
}

func (c *call) addHeader(name, value string) {
	c.headers = append(c.headers, binder.Header{Name: name, Value: value})
}

func (c *call) release() {
	clear(c.headers)
	c.headers, c.body, c.buf = c.headers[:0], nil, c.buf[:0]
	if cap(c.buf) > maxPooledBytes {
		c.buf = nil
	}
	c.response.ReleaseBody(maxPooledBytes)
	c.response.Reset()
	callPool.Put(c)
}

// send makes the call. A status other than 2xx is an error, which for 404 is
// the given one.
func (h *httpClient) send(ctx context.Context, c *call, notFound error) error {
	if err := h.do(ctx, c); err != nil {
		return err
	}
	switch status := c.response.StatusCode(); {
	case status == http.StatusNotFound:
		return fmt.Errorf("%w: it answered %s with status 404", notFound, c.target)
	case status < 200 || status > 299:
		return &policy.CodeError{Code: status, Err: fmt.Errorf("the app answered with status %d", status)}
	}
	return nil
}

func (h *httpClient) Deliver(ctx context.Context, e *Event) error {
	c := newCall(http.MethodPost, e.Path, h.token)
	defer c.release()
	c.addHeader("Content-Type", envelope.CloudEvent)
	c.headers, c.body = appendHeaders(c.headers, e, spellHTTP), e.CloudEvent
	if err := h.send(ctx, c, ErrDropped); err != nil {
		return err
	}

	body := bytes.TrimSpace(c.response.Body())
	if len(body) == 0 || string(body) == `{"status":"SUCCESS"}` {
		return nil
	}
	var answer struct{ Status string }
	if decodeFirst(body, &answer) == nil && answer.Status != "" {
		return verdict(answer.Status)
	}
	return nil
}

// decodeFirst ignores what follows the first JSON value, and the letter case of
// keys, which the SDKs disagree on.
func decodeFirst(body []byte, v any) error { return json.NewDecoder(bytes.NewReader(body)).Decode(v) }

func (h *httpClient) DeliverBulk(ctx context.Context, events []*Event, outcomes []error) {
	first := events[0]
	c := newCall(http.MethodPost, first.Path, h.token)
	defer c.release()
	c.addHeader("Content-Type", envelope.JSON)
	c.addHeader(pubsubHeader, escapeValue(first.Pubsub))
	bulk := envelope.OpenBulk(c.buf, uuid.NewString(), first.Pubsub, first.Topic)
	for _, e := range events {
		content := e.CloudEvent
		if e.Raw {
			content = e.Body
		}
		bulk.Add(e.ID, content, e.Raw, entryMetadata(e))
	}
	c.buf = bulk.Close()
	c.body = c.buf

	var answer struct{ Statuses []entryStatus }
	if err := h.send(ctx, c, ErrUnwanted); err != nil {
		SetAll(outcomes, err)
	} else if err := decodeFirst(c.response.Body(), &answer); err != nil {
		SetAll(outcomes, fmt.Errorf("the app's answer is not a list of statuses: %w", err))
	} else {
		setVerdicts(events, answer.Statuses, outcomes)
	}
}

func (h *httpClient) CheckHealth(ctx context.Context, path string) error {
	c := newCall(http.MethodGet, path, "")
	defer c.release()
	return h.send(ctx, c, errNoHealthCheck)
}

var errNoHealthCheck = errors.New("the app has no health check")

// A listedSubscription is one entry of the answer to GET /dapr/subscribe.
type listedSubscription struct {
	PubsubName, Topic, DeadLetterTopic, Route string
	Metadata                                  map[string]string
	Routes                                    struct {
		Rules   []struct{ Match, Path string }
		Default string
	}
	BulkSubscribe resource.Bulk
}

func (h *httpClient) Subscriptions(ctx context.Context) ([]resource.Subscription, error) {
	c := newCall(http.MethodGet, "/dapr/subscribe", h.token)
	defer c.release()
	if err := h.send(ctx, c, ErrUnwanted); errors.Is(err, ErrUnwanted) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("GET %s: %w", c.target, err)
	}

	var listed []listedSubscription
	if err := decodeFirst(c.response.Body(), &listed); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("GET %s: the answer is not a list of subscriptions: %w", c.target, err)
	}
	subs := make([]resource.Subscription, len(listed))
	for i, l := range listed {
		s := resource.Subscription{PubSub: l.PubsubName, Topic: l.Topic, Metadata: l.Metadata, DeadLetterTopic: l.DeadLetterTopic, Bulk: l.BulkSubscribe}
		for _, rule := range l.Routes.Rules {
			s.Rules = append(s.Rules, resource.Rule{Match: strings.TrimSpace(rule.Match), Path: rule.Path})
		}
		if fallback := cmp.Or(l.Routes.Default, l.Route); fallback != "" {
			s.Rules = append(s.Rules, resource.Rule{Path: fallback})
		}
		subs[i] = s
	}
	return subs, nil
}
