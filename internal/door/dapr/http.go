package dapr

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"

	"example.com/tribus/internal/door"
	"example.com/tribus/internal/door/dapr/app"
)

const (
	forceShutdownHeader = "dapr-force-shutdown"
	stableVersion       = "v1.0"
	alphaVersion        = "v1.0-alpha1"
)

// handle answers one request.
func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	ctx.SetStatusCode(http.StatusNoContent)
	if err := s.route(ctx); err != nil {
		err.write(ctx)
	}
	if s.conns.draining.Load() {
		ctx.SetConnectionClose()
	}
}

func (s *Server) route(ctx *fasthttp.RequestCtx) *apiError {
	e := parseEndpoint(string(ctx.URI().PathOriginal()))
	if ctx.IsGet() && (e.path == "v1.0/healthz" || e.path == "v1.0/healthz/outbound") {
		return s.health(ctx, e.path == "v1.0/healthz")
	}
	if err := s.admit(ctx); err != nil {
		return err
	}

	version, block, rest := e.version, e.block, e.rest
	isWrite := ctx.IsPost() || ctx.IsPut()
	switch {
	case ctx.Conn().(*conn).public && (block != "metadata" || !ctx.IsGet()):
	case e.isAPI() && !s.allowsHTTP(e):
		return errNotAllowed(e)
	case !e.isOurs():
		return s.serveOther(ctx, e)
	case block == "publish" && isWrite && strings.HasPrefix(rest, "bulk/") && (version == stableVersion || version == alphaVersion):
		return s.publishBulkHTTP(ctx, strings.TrimPrefix(rest, "bulk/"))
	case version != stableVersion:
	case block == "publish" && isWrite:
		return s.publishHTTP(ctx, rest)
	case block == "metadata" && rest == "" && ctx.IsGet():
		writeJSON(ctx, http.StatusOK, s.status())
		return nil
	case block == "metadata" && rest != "" && ctx.IsPut():
		return s.putLabel(ctx, rest)
	case block == "shutdown" && rest == "" && ctx.IsPost():
		s.requestShutdown(bytes.EqualFold(ctx.Request.Header.Peek(forceShutdownHeader), []byte("true")))
		return nil
	case block == "tribus" && strings.HasPrefix(rest, "replay/") && ctx.IsPost():
		return s.replayHTTP(ctx, strings.TrimPrefix(rest, "replay/"))
	}
	return errNoEndpoint(ctx)
}

func errNoEndpoint(ctx *fasthttp.RequestCtx) *apiError {
	return faultNoEndpoint.because("no endpoint for %s %s", ctx.Method(), ctx.URI().PathOriginal())
}

// serveOther serves what is not publish and subscribe.
func (s *Server) serveOther(ctx *fasthttp.RequestCtx, e endpoint) *apiError {
	switch {
	case s.opts.ForwardHTTP != "":
		return s.forward(ctx)
	case namesAnApp(&ctx.Request.Header):
		return errNotImplemented("service invocation")
	case e.isAPI():
		return errNotImplemented(fmt.Sprintf("the %q API", e.block))
	}
	return errNoEndpoint(ctx)
}

// forward judges the call again, as daprd will see it. Go may spell the path
// anew, and daprd takes whatever is none of its endpoints for service invocation.
func (s *Server) forward(ctx *fasthttp.RequestCtx) *apiError {
	target, err := url.ParseRequestURI(string(ctx.Request.Header.RequestURI()))
	if err != nil {
		return faultMalformed.because("%v", err)
	}
	switch e := parseEndpoint(target.EscapedPath()); {
	case e.isOurs():
		return errNoEndpoint(ctx)
	case e.isAPI() && !s.allowsHTTP(e):
		return errNotAllowed(e)
	case (!e.isAPI() || namesAnApp(&ctx.Request.Header)) && !s.allowsHTTP(invocation):
		return errNotAllowed(invocation)
	}
	return s.forwarder.forwardHTTP(ctx, target, s.opts.MaxBodyBytes)
}

// admit refuses web pages, and callers without the API token.
func (s *Server) admit(ctx *fasthttp.RequestCtx) *apiError {
	header := &ctx.Request.Header
	origin := string(header.Peek("Origin"))
	// The door serves no pages. So a page that shares its host name has rebound
	// that name, on whichever address we listen.
	distrustNames := origin != "" || ctx.Conn().(*conn).loopback
	if err := door.CheckBrowser(string(header.Host()), origin, distrustNames); err != nil {
		return faultBrowser.because("%v", err)
	}
	if !s.acceptsToken(header.Peek(app.TokenHeader)) {
		return faultToken.because("invalid api token")
	}
	return nil
}

// health answers the two probes. The outbound one never waits for the app,
// because SDKs wait for it before they open the app's port.
func (s *Server) health(ctx *fasthttp.RequestCtx, includeApp bool) *apiError {
	switch query := ctx.QueryArgs(); {
	case !includeApp:
	case s.opts.AppPort != 0 && !s.subscriber.ready.Load():
		return faultNotReady.because("dapr is not ready: waiting for the app on port %d", s.opts.AppPort)
	case query.Has("appid") && string(query.Peek("appid")) != s.opts.AppID:
		return faultOtherApp.because("dapr app-id does not match")
	}
	return nil
}

// putLabel serves PUT /v1.0/metadata/{key}.
func (s *Server) putLabel(ctx *fasthttp.RequestCtx, escapedKey string) *apiError {
	var value bytes.Buffer
	key, err := url.QueryUnescape(escapedKey)
	if err = cmp.Or(err, readBody(ctx, &value, s.opts.MaxBodyBytes)); err != nil {
		return faultMalformed.because("%v", err)
	}
	return s.labels.set(key, value.String())
}

// replayHTTP serves POST /v1.0/tribus/replay/{pubsub}/{topic}.
func (s *Server) replayHTTP(ctx *fasthttp.RequestCtx, target string) *apiError {
	pubsub, topic, refusal := splitTarget(target)
	if refusal != nil {
		return refusal
	}
	c, refusal := s.component(pubsub, nil)
	if refusal != nil {
		return refusal
	}
	for _, courier := range c.liveCouriers() {
		if courier.sub.Topic != topic {
			continue
		}
		counts, err := courier.replay()
		if err != nil {
			return faultReplay.because("the replay stopped after delivering %d messages: %v", counts.Delivered, err)
		}
		writeJSON(ctx, http.StatusOK, counts)
		return nil
	}
	return faultNoSubscriber.because("the app is not now subscribed to topic %s in pubsub %s", topic, pubsub)
}

// splitTarget reads "pubsub/topic". As in Dapr, a plus is a space.
func splitTarget(target string) (pubsub, topic string, refusal *apiError) {
	pubsub, topic, _ = strings.Cut(target, "/")
	pubsub, pubsubErr := url.QueryUnescape(pubsub)
	topic, topicErr := url.QueryUnescape(topic)
	if err := cmp.Or(pubsubErr, topicErr); err != nil {
		return "", "", faultMalformed.because("%v", err)
	}
	return pubsub, topic, nil
}

// readBody reads the whole of the request's body into buf.
func readBody(ctx *fasthttp.RequestCtx, buf *bytes.Buffer, maxBytes int) error {
	declared, stream := ctx.Request.Header.ContentLength(), ctx.RequestBodyStream()
	if declared > maxBytes {
		return errTooLarge(maxBytes)
	}
	if stream == nil {
		return nil
	}
	switch n, err := buf.ReadFrom(io.LimitReader(stream, int64(maxBytes)+1)); {
	case err != nil:
		return err
	case n > int64(maxBytes):
		return errTooLarge(maxBytes)
	case n < int64(declared):
		return io.ErrUnexpectedEOF
	}
	return nil
}

func errTooLarge(maxBytes int) error {
	return fmt.Errorf("request body is larger than the limit of %d bytes", maxBytes)
}
