package dapr

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/valyala/fasthttp"

	"example.com/tribus/internal/door"
)

const (
	tokenHeader  = "dapr-api-token"
	maxBodyBytes = 4 << 20
)

// handle answers one request.
func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	if err := s.route(ctx); err != nil {
		err.write(ctx)
	}
	if s.conns.draining.Load() {
		ctx.SetConnectionClose()
	}
}

func (s *Server) route(ctx *fasthttp.RequestCtx) *apiError {
	// The path is split before it is unescaped, so that %2F separates nothing.
	target := strings.TrimPrefix(path.Clean(string(ctx.URI().PathOriginal())), "/")
	if ctx.IsGet() && (target == "v1.0/healthz" || target == "v1.0/healthz/outbound") {
		return s.health(ctx, target == "v1.0/healthz")
	}
	if err := s.admit(ctx); err != nil {
		return err
	}

	version, target, _ := strings.Cut(target, "/")
	block, rest, _ := strings.Cut(target, "/")
	switch {
	case len(ctx.Request.Header.Peek("dapr-app-id")) > 0 && block != "publish":
		return errNotImplemented("service invocation")
	case !strings.HasPrefix(version, "v1.0") || block == "":
		return errNoEndpoint(ctx)
	case block == "publish" && strings.HasPrefix(rest, "bulk/"):
		return errNotImplemented("bulk publish")
	case block != "publish" && block != "metadata" && block != "healthz":
		return errNotImplemented(fmt.Sprintf("the %q API", block))
	case version != "v1.0":
		return errNoEndpoint(ctx)
	case block == "publish" && (ctx.IsPost() || ctx.IsPut()):
		return s.publish(ctx, rest)
	case block == "metadata" && rest == "" && ctx.IsGet():
		return s.getMetadata(ctx)
	case block == "metadata" && rest != "" && ctx.IsPut():
		return s.putLabel(ctx, rest)
	}
	return errNoEndpoint(ctx)
}

// admit refuses web pages, and callers without the API token.
func (s *Server) admit(ctx *fasthttp.RequestCtx) *apiError {
	header := &ctx.Request.Header
	origin := string(header.Peek("Origin"))
	// The door serves no pages. So a page that shares its host name has rebound
	// that name, on whichever address we listen.
	distrustNames := origin != "" || ctx.Conn().(*conn).loopback
	if err := door.CheckBrowser(string(header.Host()), origin, distrustNames); err != nil {
		return &apiError{status: http.StatusForbidden, Code: "ERR_FORBIDDEN", Message: err.Error()}
	}
	if s.opts.APIToken != "" && subtle.ConstantTimeCompare(header.Peek(tokenHeader), []byte(s.opts.APIToken)) != 1 {
		return &apiError{status: http.StatusUnauthorized, Message: "invalid api token"}
	}
	return nil
}

// health answers the two probes. The outbound one never waits for the app,
// because SDKs wait for it before they open the app's port.
func (s *Server) health(ctx *fasthttp.RequestCtx, includeApp bool) *apiError {
	if includeApp {
		if s.hasApp() && !s.subscriber.ready.Load() {
			return errUnhealthy("ERR_HEALTH_NOT_READY", "dapr is not ready: waiting for the app at "+s.subscriber.app.address)
		}
		if query := ctx.QueryArgs(); query.Has("appid") && string(query.Peek("appid")) != s.opts.AppID {
			return errUnhealthy("ERR_HEALTH_APPID_NOT_MATCH", "dapr app-id does not match")
		}
	}
	ctx.SetStatusCode(http.StatusNoContent)
	return nil
}

var errBodyTooLarge = errors.New("request body is larger than 4 MiB")

// readBody reads the whole of the request's body into buf.
func readBody(ctx *fasthttp.RequestCtx, buf *bytes.Buffer) error {
	declared, stream := ctx.Request.Header.ContentLength(), ctx.RequestBodyStream()
	if declared > maxBodyBytes {
		return errBodyTooLarge
	}
	if stream == nil {
		return nil
	}
	switch n, err := buf.ReadFrom(io.LimitReader(stream, maxBodyBytes+1)); {
	case err != nil:
		return err
	case n > maxBodyBytes:
		return errBodyTooLarge
	case n < int64(declared):
		return io.ErrUnexpectedEOF
	}
	return nil
}
